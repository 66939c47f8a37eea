/* There is code here for both vendors. Compile with -DKCC_HIP=1 to launch through HIP. */
#ifndef KCC_HIP
#ifdef __HIP_PLATFORM_AMD__
#define KCC_HIP 1
#else
#define KCC_HIP 0
#endif
#endif
