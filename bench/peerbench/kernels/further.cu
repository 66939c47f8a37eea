// The twins of further.k.
#define KERNEL extern "C" __global__ void

__device__ int global_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int global_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

KERNEL clear_f32(float* out, int n) {
  if (global_x() < n) out[global_x()] = 0;
}

KERNEL convolution(const float* x, const float* weights, float* out, int rows, int cols, int side) {
  int c = global_x(), r = global_y();
  if (r < rows && c < cols) {
    float total = 0;
    for (int i = 0; i < side; ++i) {
      for (int j = 0; j < side; ++j) {
        int y = r + i - side / 2, z = c + j - side / 2;
        if (0 <= y && y < rows && 0 <= z && z < cols) total += weights[i * side + j] * x[y * cols + z];
      }
    }
    out[r * cols + c] = total;
  }
}

__constant__ const int ALONG[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
__constant__ const int ACROSS[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
__constant__ const float SHARE[9] = {4.f / 9,  1.f / 9,  1.f / 9,  1.f / 9, 1.f / 9,
                                     1.f / 36, 1.f / 36, 1.f / 36, 1.f / 36};

KERNEL lattice_boltzmann(const float* f, float* out, int rows, int cols) {
  int c = global_x(), r = global_y();
  if (r >= rows || c >= cols) return;
  float here[9], density = 0, u = 0, v = 0;
  for (int q = 0; q < 9; ++q) {
    here[q] = f[(q * rows + (r - ACROSS[q] + rows) % rows) * cols + (c - ALONG[q] + cols) % cols];
    density += here[q];
    u += ALONG[q] * here[q];
    v += ACROSS[q] * here[q];
  }
  u /= density;
  v /= density;
  for (int q = 0; q < 9; ++q) {
    float flow = 3 * (ALONG[q] * u + ACROSS[q] * v);
    float settled = SHARE[q] * density * (1 + flow + 0.5f * flow * flow - 1.5f * (u * u + v * v));
    out[(q * rows + r) * cols + c] = here[q] + float(K_OMEGA) * (settled - here[q]);
  }
}

KERNEL gather(const float* table, const int* index, float* out, int n) {
  int i = global_x();
  if (i < n) out[i] = table[index[i]];
}

KERNEL scatter(const float* x, const int* index, float* out, int n) {
  int i = global_x();
  if (i < n) atomicAdd(&out[index[i]], x[i]);
}

KERNEL sobel(const unsigned char* image, unsigned char* out, int rows, int cols) {
  int c = global_x(), r = global_y();
  if (r < rows && c < cols) {
    int up = max(r - 1, 0), down = min(r + 1, rows - 1);
    int left = max(c - 1, 0), right = min(c + 1, cols - 1);
    auto at = [&](int y, int z) { return int(image[y * cols + z]); };
    int gx = at(up, right) + 2 * at(r, right) + at(down, right);
    gx -= at(up, left) + 2 * at(r, left) + at(down, left);
    int gy = at(down, left) + 2 * at(down, c) + at(down, right);
    gy -= at(up, left) + 2 * at(up, c) + at(up, right);
    out[r * cols + c] = min(abs(gx) + abs(gy), 255);
  }
}

KERNEL greyscale(const unsigned char* rgb, unsigned char* out, int rows, int cols) {
  int c = global_x(), r = global_y();
  if (r < rows && c < cols) {
    const unsigned char* pixel = rgb + 3 * (r * cols + c);
    out[r * cols + c] = (77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2]) >> 8;
  }
}

struct Particle {
  float x, y, z, vx, vy, vz, mass, charge;
};

KERNEL particles(const Particle* before, Particle* after, int n) {
  int i = global_x();
  if (i < n) {
    const float step = K_TIME_STEP;
    Particle p = before[i];
    float pull = -step * p.charge / p.mass;
    p.vx += pull * p.x;
    p.vy += pull * p.y;
    p.vz += pull * p.z;
    p.x += step * p.vx;
    p.y += step * p.vy;
    p.z += step * p.vz;
    after[i] = p;
  }
}

__device__ unsigned xorshift(unsigned state) {
  state ^= state << 13;
  state ^= state >> 17;
  return state ^ state << 5;
}

KERNEL monte_carlo(float* out, int n) {
  int i = global_x();
  if (i < n) {
    unsigned state = (i + 1) * 2654435761u;
    float total = 0;
    for (int sample = 0; sample < K_SAMPLES; ++sample) {
      state = xorshift(state);
      float x = float(state >> 8) / (1 << 24);
      total += sqrtf(1 - x * x);
    }
    out[i] = total / K_SAMPLES;
  }
}

KERNEL mandelbrot(int* out, int rows, int cols) {
  int c = global_x(), r = global_y();
  if (r < rows && c < cols) {
    float real = float(3 * c) / cols - 2, imaginary = float(2 * r) / rows - 1, x = 0, y = 0;
    int count = 0;
    while (count < K_ITERATIONS && x * x + y * y <= 4) {
      float next = x * x - y * y + real;
      y = 2 * x * y + imaginary;
      x = next;
      ++count;
    }
    out[r * cols + c] = count;
  }
}

KERNEL nearest_centroid(const float* points, const float* centroids, float* out, int count,
                        int dimensions, int n) {
  int i = global_x();
  if (i < n) {
    float best = INFINITY;
    for (int k = 0; k < count; ++k) {
      float distance = 0;
      for (int d = 0; d < dimensions; ++d) {
        float gap = points[i * dimensions + d] - centroids[k * dimensions + d];
        distance += gap * gap;
      }
      best = fminf(best, distance);
    }
    out[i] = best;
  }
}
