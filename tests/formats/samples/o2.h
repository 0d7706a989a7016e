// Made-up parameters, in the form of O2's header.
#ifndef PARAMETERS_H
#define PARAMETERS_H
#if defined(GPUCA_GPUCODE) && !defined(GPUCA_GPUCODE_GENRTC)
#if defined(GPUCA_GPUTYPE_MI100)
  #define GPUCA_WARP_SIZE 64
  #define GPUCA_LB_Fit 128, 4, 240     // alone it likes 64, 8
  #define GPUCA_LB_Scan GPUCA_WARP_SIZE, \
                        2
#elif defined(GPUCA_GPUTYPE_AMPERE)
  #define GPUCA_WARP_SIZE 32
  /* #define GPUCA_LB_Fit 1
     was too slow */
  #define GPUCA_LB_Scan 64
#else
  #error GPU TYPE NOT SET
#endif
#ifndef GPUCA_LB_Fit
  #define GPUCA_LB_Fit 256
#endif
#ifndef GPUCA_LB_Scan
  #define GPUCA_LB_Scan GPUCA_WARP_SIZE
#endif
#define GPUCA_LB_Refit GPUCA_LB_Fit
#define GPUCA_PAR_UNROLL 4
#define GPUCA_FIRST(x, ...) x
#endif
#endif
