// The tilings of schedules.k, as one would write them by hand: unchecked, dense, with 32-bit indices.

constexpr int TILE = 32;

extern "C" __global__ void staged(const float *__restrict__ a, const float *__restrict__ b,
                                  float *__restrict__ c, int m, int n, int k) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int i = blockIdx.y * TILE + ty, j = blockIdx.x * TILE + tx;
    float total = 0;
    for (int base = 0; base < k; base += TILE) {
        a_tile[ty][tx] = i < m && base + tx < k ? a[i * k + base + tx] : 0;
        b_tile[ty][tx] = j < n && base + ty < k ? b[(base + ty) * n + j] : 0;
        __syncthreads();
        for (int p = 0; p < TILE; p++) total += a_tile[ty][p] * b_tile[p][tx];
        __syncthreads();
    }
    if (i < m && j < n) c[i * n + j] = total;
}

extern "C" __global__ void turned(const float *__restrict__ x, float *__restrict__ out, int m, int n) {
    __shared__ float tile[TILE][TILE + 1];
    int tx = threadIdx.x, ty = threadIdx.y;
    int i = blockIdx.y * TILE, j = blockIdx.x * TILE;
    for (int r = 0; r < TILE; r += 8)
        if (j + ty + r < m && i + tx < n) tile[ty + r][tx] = x[(j + ty + r) * n + i + tx];
    __syncthreads();
    for (int r = 0; r < TILE; r += 8)
        if (i + ty + r < n && j + tx < m) out[(i + ty + r) * m + j + tx] = tile[tx][ty + r];
}

extern "C" __global__ void halo(const float *__restrict__ x, float *__restrict__ out, int m, int n) {
    constexpr int ROWS = 8 + 2, COLUMNS = TILE + 2;
    __shared__ float tile[ROWS][COLUMNS];
    int tx = threadIdx.x, ty = threadIdx.y;
    int top = blockIdx.y * 8, left = blockIdx.x * TILE;
    for (int at = ty * TILE + tx; at < ROWS * COLUMNS; at += 8 * TILE) {
        int r = at / COLUMNS, c = at % COLUMNS;
        if (top + r < m && left + c < n) tile[r][c] = x[(top + r) * n + left + c];
    }
    __syncthreads();
    int r = ty + 1, c = tx + 1;
    if (top + r < m - 1 && left + c < n - 1)
        out[(top + r) * n + left + c] =
            0.2f * (tile[r][c] + tile[r - 1][c] + tile[r + 1][c] + tile[r][c - 1] + tile[r][c + 1]);
}
