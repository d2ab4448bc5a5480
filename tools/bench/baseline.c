/* Groups of one item, B packed in local memory, a 6x16 register tile, and an accumulator tile, for any sizes. */
#include "tools/bench/baseline.h"

#include "runtime/runtime.h"

enum { TILE_SIDE = 96 };

static const char *source =
    "#define TILE 96\n"
    "#define DEPTH 256\n"
    "__kernel __attribute__((reqd_work_group_size(1, 1, 1)))\n"
    "void sgemm(__global const float *a, __global const float *b, __global float *c, int m, int n, int k)\n"
    "{\n"
    "    __local float packed[TILE / 16][DEPTH][16], total[TILE][TILE];\n"
    "    int top = get_group_id(0) * TILE, left = get_group_id(1) * TILE;\n"
    "    int rows = min(TILE, m - top), columns = min(TILE, n - left);\n"
    "    for (int i = 0; i < TILE; i++)\n"
    "        for (int j = 0; j < TILE; j += 8)\n"
    "            vstore8((float8)0, 0, &total[i][j]);\n"
    "    for (int start = 0; start < k; start += DEPTH) {\n"
    "        int depth = min(DEPTH, k - start);\n"
    "        for (int p = 0; p < depth; p++) {\n"
    "            __global const float *row = b + (long)(start + p) * n + left;\n"
    "            for (int j = 0; j < columns; j += 16) {\n"
    "                if (j + 16 <= columns)\n"
    "                    vstore16(vload16(0, row + j), 0, packed[j / 16][p]);\n"
    "                else\n"
    "                    for (int l = 0; l < 16; l++)\n"
    "                        packed[j / 16][p][l] = j + l < columns ? row[j + l] : 0;\n"
    "            }\n"
    "        }\n"
    "        for (int i = 0; i < rows; i += 6) {\n"
    "            for (int j = 0; j < columns; j += 16) {\n"
    "                __global const float *from[6];\n"
    "                float8 low[6], high[6];\n"
    "                #pragma unroll\n"
    "                for (int r = 0; r < 6; r++) {\n"
    "                    from[r] = a + (long)min(top + i + r, m - 1) * k + start;\n"
    "                    low[r] = high[r] = 0;\n"
    "                }\n"
    "                for (int p = 0; p < depth; p++) {\n"
    "                    float8 first = vload8(0, packed[j / 16][p]), second = vload8(1, packed[j / 16][p]);\n"
    "                    #pragma unroll\n"
    "                    for (int r = 0; r < 6; r++) {\n"
    "                        low[r] += from[r][p] * first;\n"
    "                        high[r] += from[r][p] * second;\n"
    "                    }\n"
    "                }\n"
    "                #pragma unroll\n"
    "                for (int r = 0; r < 6; r++) {\n"
    "                    __local float *to = &total[i + r][j];\n"
    "                    vstore8(vload8(0, to) + low[r], 0, to);\n"
    "                    vstore8(vload8(1, to) + high[r], 1, to);\n"
    "                }\n"
    "            }\n"
    "        }\n"
    "    }\n"
    "    for (int i = 0; i < rows; i++)\n"
    "        for (int j = 0; j < columns; j++)\n"
    "            c[(long)(top + i) * n + left + j] = total[i][j];\n"
    "}\n";

static cl_int launch(session *s, cl_kernel kernel)
{
    const oclk_arg *a = &s->args[1], *b = &s->args[2], *c = &s->args[4];
    cl_mem buffers[] = {a->buffer, b->buffer, c->buffer};
    cl_int sizes[] = {(cl_int)c->extents[0], (cl_int)c->extents[1], (cl_int)a->extents[1]}, code = CL_SUCCESS;
    for (cl_uint k = 0; k < 6 && code == CL_SUCCESS; k++)
        code = k < 3 ? clSetKernelArg(kernel, k, sizeof(cl_mem), &buffers[k])
                     : clSetKernelArg(kernel, k, sizeof(cl_int), &sizes[k - 3]);
    size_t groups[] = {(size_t)(sizes[0] + TILE_SIDE - 1) / TILE_SIDE, (size_t)(sizes[1] + TILE_SIDE - 1) / TILE_SIDE};
    if (code == CL_SUCCESS)
        code = clEnqueueNDRangeKernel(s->queue, kernel, 2, NULL, groups, (size_t[]){1, 1}, 0, NULL, NULL);
    return code == CL_SUCCESS ? clFinish(s->queue) : code;
}

void baseline_build_and_run(session *s)
{
    cl_int code;
    cl_program program = clCreateProgramWithSource(oclk_context_opencl(s->context), 1, &source, NULL, &code);
    if (code == CL_SUCCESS)
        code = clBuildProgram(program, 0, NULL, "-cl-std=CL1.2", NULL, NULL);
    cl_kernel kernel = code == CL_SUCCESS ? clCreateKernel(program, "sgemm", &code) : NULL;
    if (kernel) {
        code = launch(s, kernel);
        clReleaseKernel(kernel);
    }
    if (program)
        clReleaseProgram(program);
    if (code != CL_SUCCESS)
        command_try(s->call, error_set_opencl(&s->call->error, code, "running the hand-written SGEMM"));
}
