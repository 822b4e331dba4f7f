/* Runs a kernel on a CPU device and checks its result, and that ocl-loader served the calls. */
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <assert.h>
#include <ocl_loader.h>
#include <stdio.h>

#ifdef NDEBUG
#error the assertions do the work
#endif

int main(void)
{
    assert(clGetExtensionFunctionAddress(OCL_LOADER_REPORT_FUNCTION));

    cl_platform_id platforms[16] = {0};
    cl_device_id device = NULL;
    assert(clGetPlatformIDs(15, platforms, NULL) == CL_SUCCESS);
    for (cl_platform_id *platform = platforms; *platform && !device; platform++)
        clGetDeviceIDs(*platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    assert(device);

    const char *source = "kernel void square(global int *n) { int i = get_global_id(0); n[i] = i * i; }";
    cl_int squares[8];
    size_t count = sizeof squares / sizeof *squares;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof squares, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    assert(clBuildProgram(program, 0, NULL, NULL, NULL, NULL) == CL_SUCCESS);
    cl_kernel kernel = clCreateKernel(program, "square", NULL);
    assert(clSetKernelArg(kernel, 0, sizeof buffer, &buffer) == CL_SUCCESS);
    assert(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL) == CL_SUCCESS);
    assert(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof squares, squares, 0, NULL, NULL) == CL_SUCCESS);
    for (size_t i = 0; i < count; i++)
        assert(squares[i] == (cl_int)(i * i));
    puts("a kernel ran through ocl-loader");
    return 0;
}
