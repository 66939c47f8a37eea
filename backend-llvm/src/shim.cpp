// What kcc needs of LLVM that its C interface lacks. shim.rs documents and wraps each function.

#include <csetjmp>

#include "llvm-c/Core.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

// Debian's LLVM names Polly as a built-in plug-in. This keeps it out of the binary.
PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](PassBuilder &) {}};
}

namespace {

struct Text {
  const char *data;
  size_t size;
  StringRef str() const { return {data, size}; }
};

char *message(const Twine &text) { return LLVMCreateMessage(text.str().c_str()); }

struct SkippingPassManager : legacy::PassManager {
  SmallVector<StringRef, 64> skipped;

  void add(Pass *pass) override {
    const PassInfo *info = Pass::lookupPassInfo(pass->getPassID());
    if (info && is_contained(skipped, info->getPassArgument()))
      delete pass;
    else
      legacy::PassManager::add(pass);
  }
};

thread_local std::jmp_buf *recovery;
thread_local char *fatalMessage;

void onFatalError(void *, const char *reason, bool) {
  fatalMessage = LLVMCreateMessage(reason);
  if (recovery)
    std::longjmp(*recovery, 1);
  errs() << "LLVM error: " << reason << "\n";
}

void emit(TargetMachine &machine, Module &module, bool object, StringRef skipped, LLVMMemoryBufferRef *out) {
  SmallString<0> code;
  raw_svector_ostream stream(code);
  {
    SkippingPassManager passes;
    skipped.split(passes.skipped, ' ');
    auto type = object ? CodeGenFileType::ObjectFile : CodeGenFileType::AssemblyFile;
    machine.addPassesToEmitFile(passes, stream, nullptr, type);
    passes.run(module);
  }
  *out = LLVMCreateMemoryBufferWithMemoryRangeCopy(code.data(), code.size(), "");
}

} // namespace

extern "C" {

void kcc_initialise() {
  install_fatal_error_handler(onFatalError);
  // As defaults, because lld resets every option.
  auto set = [](StringRef name, bool value) {
    static_cast<cl::opt<bool> *>(cl::getRegisteredOptions()[name])->setInitialValue(value);
  };
  set("nvptx-short-ptr", true);
  // Pairing the arithmetic of merged threads takes so many aligned registers that AMD kernels spill.
  set("vectorize-slp", false);
}

void kcc_tune(TargetMachine *machine, bool fuse, bool comments) {
  machine->Options.AllowFPOpFusion = fuse ? FPOpFusion::Fast : FPOpFusion::Standard;
  machine->Options.MCOptions.AsmVerbose = comments;
}

char *kcc_emit(TargetMachine *machine, Module *module, bool object, Text skipped, LLVMMemoryBufferRef *out) {
  std::jmp_buf here;
  const void *stack = SavePrettyStackState();
  recovery = &here;
  fatalMessage = nullptr;
  if (setjmp(here) == 0)
    emit(*machine, *module, object, skipped.str(), out);
  recovery = nullptr;
  RestorePrettyStackState(stack);
  return fatalMessage;
}

char *kcc_link(Module *module, Text bytes) {
  // The parser of IR text needs a terminator; bitcode is read in place.
  auto buffer = bytes.str().starts_with("BC") ? MemoryBuffer::getMemBuffer(bytes.str(), "", false)
                                              : MemoryBuffer::getMemBufferCopy(bytes.str());
  SMDiagnostic error;
  auto library = getLazyIRModule(std::move(buffer), error, module->getContext());
  if (!library)
    return message(error.getMessage());
  const Triple &triple = library->getTargetTriple();
  if (!triple.empty() && triple.getArch() != module->getTargetTriple().getArch())
    return nullptr;
  library->setTargetTriple(module->getTargetTriple());
  library->setDataLayout(module->getDataLayout());
  auto internalise = [](Module &linked, const StringSet<> &names) {
    for (StringRef name : names.keys())
      if (GlobalValue *value = linked.getNamedValue(name); value && !value->isDeclaration())
        value->setLinkage(GlobalValue::InternalLinkage);
  };
  bool failed = Linker::linkModules(*module, std::move(library), Linker::LinkOnlyNeeded, internalise);
  return failed ? message("it cannot be linked") : nullptr;
}

char *kcc_check_asm(FunctionType *type, Text constraints) {
  Error error = InlineAsm::verify(type, constraints.str());
  return error ? message(toString(std::move(error))) : nullptr;
}

void kcc_describe(Function *function, Text path, unsigned line, bool directivesOnly) {
  Module &module = *function->getParent();
  DICompileUnit *unit = module.debug_compile_units().empty() ? nullptr : *module.debug_compile_units_begin();
  DIBuilder builder(module, true, unit);
  DIFile *file = builder.createFile(path.str(), "");
  if (!unit) {
    auto kind = directivesOnly ? DICompileUnit::DebugDirectivesOnly : DICompileUnit::LineTablesOnly;
    builder.createCompileUnit(DISourceLanguageName(dwarf::DW_LANG_C), file, "kcc", true, "", 0, "", kind);
    module.addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
  }
  auto *type = builder.createSubroutineType(builder.getOrCreateTypeArray({}));
  function->setSubprogram(builder.createFunction(file, function->getName(), "", file, line, type, line,
                                                 DINode::FlagZero, DISubprogram::SPFlagDefinition));
  builder.finalize();
}

void kcc_locate(IRBuilder<> *builder, Text path, unsigned line) {
  LLVMContext &context = builder->getContext();
  DISubprogram *function = builder->GetInsertBlock()->getParent()->getSubprogram();
  auto *scope = DILexicalBlockFile::get(context, function, DIFile::get(context, path.str(), ""), 0);
  builder->SetCurrentDebugLocation(DILocation::get(context, line, 0, scope));
}

} // extern "C"
