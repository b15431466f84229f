/* A stand-in for libcuda.so.1, with the calls that Triton makes to load and launch a kernel.
 *
 * A launch goes to the handler that Python registers. Pointers are host addresses, and cubins are never read.
 */
#include <stdint.h>

#include "cuda.h"

/* Returns 0, or 1 after it has written the cause to `launch_error`. */
typedef int (*LaunchHandler)(uint64_t function, unsigned programs, unsigned threads, unsigned shared_bytes,
                             uint64_t stream, void **parameters);

LaunchHandler launch_handler;
char launch_error[512];

static uintptr_t loaded_functions;

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra) {
    if (config->gridDimY * config->gridDimZ * config->blockDimY * config->blockDimZ != 1) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    int failed = launch_handler((uintptr_t)function, config->gridDimX, config->blockDimX, config->sharedMemBytes,
                                (uintptr_t)config->hStream, parameters);
    return failed ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = error == CUDA_ERROR_LAUNCH_FAILED ? launch_error : "the test driver does not support this call";
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *cubin) {
    *module = (CUmodule)1;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    *function = (CUfunction)__atomic_add_fetch(&loaded_functions, 1, __ATOMIC_RELAXED);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? 48 << 10 : 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int number) {
    *device = number;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = (CUcontext)1;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr pointer) {
    *(CUdeviceptr *)value = pointer;
    return CUDA_SUCCESS;
}

/* Triton links against these, and calls them only for features that our kernels do not use. */
CUresult cuCtxSetCurrent(CUcontext context) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuCtxGetLimit(size_t *value, CUlimit limit) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuCtxSetLimit(CUlimit limit, size_t value) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuDriverGetVersion(int *version) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return CUDA_ERROR_NOT_SUPPORTED;
}
