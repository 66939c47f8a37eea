// Runs lld in this process. link.rs wraps it.

#include "lld/Common/Driver.h"
#include "llvm-c/Core.h"
#include "llvm/Support/raw_ostream.h"

LLD_HAS_DRIVER(elf)

extern "C" char *kcc_lld(const char *const *args, size_t count) {
  std::string log;
  llvm::raw_string_ostream stream(log);
  lld::Result result = lld::lldMain({args, count}, stream, stream, {{lld::Gnu, &lld::elf::link}});
  return result.retCode == 0 ? nullptr : LLVMCreateMessage(log.c_str());
}
