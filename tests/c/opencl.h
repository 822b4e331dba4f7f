/* The system's OpenCL headers with every entry point declared, and what older ones lack. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl_icd.h>
#include <stdint.h>

#define SLOTS 150
#define ICD2_TAG ((void *)(uintptr_t)(sizeof(void *) == 8 ? 0x4F50454E434C3331 : 0x434C3331))
#define EXPORTED __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

cl_int clGetKernelSuggestedLocalWorkSize(cl_command_queue, cl_kernel, cl_uint, const size_t *,
                                         const size_t *, size_t *);

/* A dispatch table, by the headers' field names or by number. */
union table {
    cl_icd_dispatch named;
    void *slots[SLOTS];
};
