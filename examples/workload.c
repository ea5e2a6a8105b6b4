/* A little of everything that an optimiser likes to work on: loops, switches, recursion and small helpers. */
#include <stddef.h>
#include <stdint.h>

enum op { PUSH, ADD, SUB, MUL, DIV, DUP, SWAP, JUMP, JUMP_IF_ZERO, STOP };

struct node {
    int key;
    struct node *left, *right;
};

static int smaller(int a, int b) { return a < b ? a : b; }

static void exchange(int *a, int *b) {
    int kept = *a;
    *a = *b;
    *b = kept;
}

static void sift(int *heap, size_t at, size_t size) {
    for (size_t child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
        if (child + 1 < size && heap[child + 1] > heap[child]) child++;
        if (heap[at] >= heap[child]) return;
        exchange(&heap[at], &heap[child]);
    }
}

void heap_sort(int *values, size_t size) {
    for (size_t at = size / 2; at-- > 0;) sift(values, at, size);
    while (size > 1) {
        exchange(&values[0], &values[--size]);
        sift(values, 0, size);
    }
}

static void blend(float *out, const float *a, const float *b, size_t size, int mode) {
    for (size_t i = 0; i < size; i++) {
        if (mode == 0) out[i] = a[i] + b[i];
        else if (mode == 1) out[i] = a[i] * b[i];
        else out[i] = a[i] > b[i] ? a[i] : b[i];
    }
}

void compose(float *out, const float *a, const float *b, size_t size, int mode) {
    blend(out, a, b, size, 0);
    blend(out, out, b, size, mode);
}

void multiply(double out[8][8], const double a[8][8], const double b[8][8]) {
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++) {
            out[i][j] = 0;
            for (int k = 0; k < 8; k++) out[i][j] += a[i][k] * b[k][j];
        }
}

uint32_t checksum(const unsigned char *bytes, size_t size) {
    uint32_t sum = 0xffffffffu;
    while (size--) {
        sum ^= *bytes++;
        for (int bit = 0; bit < 8; bit++) sum = sum & 1 ? sum >> 1 ^ 0xedb88320u : sum >> 1;
    }
    return ~sum;
}

int edit_distance(const char *a, const char *b, int length) {
    int row[65];
    length = smaller(length, 64);
    for (int j = 0; j <= length; j++) row[j] = j;
    for (; *a; a++) {
        int corner = row[0]++;
        for (int j = 1; j <= length; j++) {
            int best = smaller(smaller(row[j], row[j - 1]) + 1, corner + (*a != b[j - 1]));
            corner = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

long total(const struct node *tree) { return tree ? tree->key + total(tree->left) + total(tree->right) : 0; }

const struct node *find(const struct node *tree, int key) {
    if (!tree || tree->key == key) return tree;
    return find(key < tree->key ? tree->left : tree->right, key);
}

static int days_in(int month) {
    switch (month) {
    case 2: return 28;
    case 4: case 6: case 9: case 11: return 30;
    default: return 31;
    }
}

int day_of_year(int month, int day) {
    while (--month > 0) day += days_in(month);
    return day;
}

int interpret(const int *code) {
    int stack[32] = {0}, top = 0;
    for (int at = 0;;) {
        switch (code[at++]) {
        case PUSH: stack[++top] = code[at++]; break;
        case ADD: top--, stack[top] += stack[top + 1]; break;
        case SUB: top--, stack[top] -= stack[top + 1]; break;
        case MUL: top--, stack[top] *= stack[top + 1]; break;
        case DIV: top--, stack[top] = stack[top + 1] ? stack[top] / stack[top + 1] : 0; break;
        case DUP: top++, stack[top] = stack[top - 1]; break;
        case SWAP: exchange(&stack[top], &stack[top - 1]); break;
        case JUMP: at = code[at]; break;
        case JUMP_IF_ZERO: at = stack[top--] ? at + 1 : code[at]; break;
        default: return stack[top];
        }
    }
}
