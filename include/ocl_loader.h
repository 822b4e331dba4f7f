/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* Lets a program ask ocl-loader what became of each OpenCL driver, to show its own users. */
#ifndef OCL_LOADER_H
#define OCL_LOADER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Pass this to clGetExtensionFunctionAddress. Any other loader returns NULL for it. */
#define OCL_LOADER_REPORT_FUNCTION "clGetReportOCLLOADER"

/*
 * Copies the report, a NUL-terminated JSON document, to `json`, which has room for `size` bytes.
 * `size_ret` receives the size that it needs, NUL included. Either pointer may be NULL.
 *
 * The report is made on the first call and does not change afterwards. Any thread may call.
 *
 * Returns CL_SUCCESS, CL_INVALID_VALUE if `size` is too small, or CL_INVALID_OPERATION when called
 * by a driver or layer while the loader is still starting.
 */
typedef int32_t (*clGetReportOCLLOADER_fn)(size_t size, char *json, size_t *size_ret);

#ifdef __cplusplus
}
#endif

#endif
