/* Prints the loader's report when a program finds no GPU, so that its users can see why.
 *
 *   cc -Iinclude examples/report.c -lOpenCL
 */
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <ocl_loader.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    cl_uint gpus = 0;
    if (clGetDeviceIDs(NULL, CL_DEVICE_TYPE_GPU, 0, NULL, &gpus) == CL_SUCCESS) {
        printf("%u GPUs\n", gpus);
        return 0;
    }

    clGetReportOCLLOADER_fn get_report =
        (clGetReportOCLLOADER_fn)clGetExtensionFunctionAddress(OCL_LOADER_REPORT_FUNCTION);
    size_t size = 0;
    if (!get_report || get_report(0, NULL, &size) != CL_SUCCESS) {
        fputs("No GPU, and this OpenCL loader cannot say why.\n", stderr);
        return 1;
    }
    char *json = malloc(size);
    if (json && get_report(size, json, NULL) == CL_SUCCESS)
        puts(json);
    free(json);
    return 1;
}
