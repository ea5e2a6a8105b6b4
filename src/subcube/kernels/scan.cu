// The exhaustive scan on a GPU, as a product of one-bit matrices. halves.py explains halves, ranks and keys.
//
// A tensor-core step takes 256 rows. Of a group of 16 halves, lane 4 g + t of a warp holds word t of the
// step for halves g and g + 8, as one uint4. `pack` stores halves in just that order, by tile of 64, step,
// group and lane, so that `scan` loads them straight into registers and needs no shared memory.

typedef long long i64;
typedef unsigned long long u64;

// The scan needs the bits that differ. Turing counts them; later chips are fast only at counting the bits
// that both sides have set, which gives differ = ones(a) + ones(b) - 2 both.
constexpr bool BY_AND = __CUDA_ARCH__ >= 800;
constexpr int DIFFER_PER_COUNT = BY_AND ? -2 : 1;

__device__ __forceinline__ void multiply(int (&c)[4], uint4 a, unsigned b0, unsigned b1) {
    if constexpr (BY_AND) {
        asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc"
            " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
    } else {
        const unsigned parts[4] = {a.x, a.y, a.z, a.w};
#pragma unroll
        for (int k = 0; k < 4; k++)
            asm("mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {%0,%1}, {%2}, {%3}, {%0,%1};"
                : "+r"(c[k % 2 * 2]), "+r"(c[k % 2 * 2 + 1])
                : "r"(parts[k]), "r"(k < 2 ? b0 : b1));
    }
}

struct Right {
    i64 reach, rank;  // a parity's rank is this one plus that of its left half
};

// Write out the halves numbered from `first`, with four threads to each. Row `inputs` of `words` holds the
// signs, which go into the right halves. Halves from number `count` on are padding.
extern "C" __global__ void pack(const u64* words, const i64* choose, i64 inputs, i64 degree, i64 steps,
                                i64 is_right, i64 first, i64 count, unsigned* packed, int* ones, Right* rights) {
    const i64 half = (blockIdx.x * (i64)blockDim.x + threadIdx.x) / 4;
    const int t = threadIdx.x % 4, size = first + half < count ? (degree + is_right) / 2 : 0;
    int members[MAX_DEGREE / 2];
    i64 number = first + half;
    Right right = {0, 0};
    for (int k = size; k > 0; k--) {
        const i64* column = choose + k * (inputs + 1);
        int low = 0;
        for (int high = inputs; high - low > 1;) {
            const int middle = (low + high) / 2;
            if (column[middle] <= number) low = middle; else high = middle;
        }
        number -= column[low];
        const int member = members[k - 1] = is_right ? inputs - 1 - low : low;
        right.rank += choose[(degree + 1 - k) * (inputs + 1) + member];
        if (k == size) right.reach = choose[degree / 2 * (inputs + 1) + member];
    }
    // The instruction wants the two 32-bit parts of a word side by side on the right, and apart on the left.
    const int upper = half / 8 % 2, apart = is_right ? 1 : 2;
    unsigned* out = packed + 4 * (half / 64 * steps * 128 + half / 16 % 4 * 32 + half % 8 * 4 + t) + upper * (3 - apart);
    int set = 0;
    for (i64 step = 0; step < steps; step++, out += 4 * 128) {
        u64 word = is_right ? words[(inputs * steps + step) * 4 + t] : 0;
        for (int k = 0; k < size; k++) word ^= words[(members[k] * steps + step) * 4 + t];
        out[0] = word;
        out[apart] = word >> 32;
        set += __popcll(word);
    }
    set += __shfl_xor_sync(~0u, set, 1);
    set += __shfl_xor_sync(~0u, set, 2);
    if (t == 0) {
        ones[half] = BY_AND ? set : 0;
        if (is_right) rights[half] = right;
    }
}

// found[0] counts the keys offered. When the slots run out, each keeps the highest of those that fall on it.
__device__ __noinline__ void offer(i64 score, i64 left, const Right* right, int shift, i64 floor, i64* found) {
    const i64 key = (score << shift) + right->rank + left;
    if (left < right->reach && key >= floor) atomicMax(found + 1 + atomicAdd((u64*)found, 1) % SLOTS, key);
}

struct Step {
    uint4 a[4], b[4];

    __device__ __forceinline__ void load(const uint4* left, const uint4* right) {
#pragma unroll
        for (int i = 0; i < 4; i++) a[i] = __ldg(left + 32 * i), b[i] = __ldg(right + 32 * i);
    }

    __device__ __forceinline__ void add_to(int (&counts)[4][8][4]) const {
#pragma unroll
        for (int i = 0; i < 4; i++)
#pragma unroll
            for (int j = 0; j < 4; j++) {
                multiply(counts[i][2 * j], a[i], b[j].x, b[j].y);
                multiply(counts[i][2 * j + 1], a[i], b[j].z, b[j].w);
            }
    }
};

// Offer every key of at least `floor`. A warp takes one tile of right halves through `span` tiles of left
// ones, with the 64 x 64 counts in its registers. `steps` is even, and `lefts` has a step to spare at its end.
extern "C" __global__ void __launch_bounds__(32 * ACROSS * DOWN, 2)
scan(const uint4* lefts, const int* left_ones, i64 first_left, i64 left_tiles, const uint4* packed_rights,
     const int* right_ones, const Right* rights, i64 steps, i64 span, i64 rows, i64 shift, i64 floor, i64* found) {
    const int lane = threadIdx.x, g = lane / 4, t = lane % 4, least = floor >> shift, length = 128 * steps;
    const int right_tile = blockIdx.x * ACROSS + threadIdx.y;
    int tile = (blockIdx.y * DOWN + threadIdx.z) * span;
    const int end = min(min(tile + span, left_tiles), max(0LL, rights[64 * right_tile].reach - first_left + 63) / 64);
    if (tile >= end) return;
    const uint4 *a = lefts + tile * (i64)length + lane, *b = packed_rights + right_tile * (i64)length + lane;
    const int column = 64 * right_tile + 2 * t;
    Step even, odd;  // one loads while the other multiplies
    even.load(a, b);
    for (; tile < end; tile++, a += length) {
        int counts[4][8][4] = {};
#pragma unroll 1
        for (int at = 0; at < length; at += 256) {
            odd.load(a + at + 128, b + at + 128);
            even.add_to(counts);
            even.load(a + at + 256, b + (at + 256 < length ? at + 256 : 0));
            odd.add_to(counts);
        }
#pragma unroll
        for (int j = 0; j < 8; j++) {
            const int2 ones = __ldg((const int2*)(right_ones + column + 8 * j));
#pragma unroll
            for (int k = 0; k < 16; k++) {
                int& count = counts[k / 4][j][k % 4];
                count = DIFFER_PER_COUNT * count + (k % 2 ? ones.y : ones.x);
            }
        }
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const int left = 64 * tile + 8 * i + g, rest = (int)rows - 2 * __ldg(left_ones + left);
            auto differ = [&](int j) { return counts[i / 2][j / 2][i % 2 * 2 + j % 2]; };
            int low = differ(0), high = low;
#pragma unroll
            for (int j = 1; j < 16; j++) low = min(low, differ(j)), high = max(high, differ(j));
            if (max(rest - 2 * low, 2 * high - rest) < least) continue;
#pragma unroll
            for (int j = 0; j < 16; j++)
                if (const int score = abs(rest - 2 * differ(j)); score >= least)
                    offer(score, first_left + left, rights + column + j / 2 * 8 + j % 2, shift, floor, found);
        }
    }
}
