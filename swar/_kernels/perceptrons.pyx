"""Runs and trains a stack of small networks of one shape, on one thread.

`parameters` has a row for each member of the stack: layer after layer, the weights as (inputs, outputs) and then the
biases. `widths` counts the units from the inputs to the outputs. The last layer has no activation.
"""

import numpy as np

cimport cython
from libc.math cimport pow, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from swar._kernels.dense cimport DENSE_COLUMNS, DENSE_ROWS, Matrix, Product
from swar._kernels.simd cimport SIMD_MAX_BYTES, active


cdef extern from "perceptrons.h" nogil:
    ctypedef struct AdamStep:
        float beta1, beta2, rate, epsilon, shrinkage

    ctypedef void (*Activation)(float*, float*, ptrdiff_t) noexcept nogil

    ctypedef struct Loops:
        void (*multiply)(const Product*) noexcept nogil
        Activation silu
        Activation tanh
        void (*exp)(float*, ptrdiff_t) noexcept nogil
        void (*add)(float*, const float*, ptrdiff_t) noexcept nogil
        void (*scale)(float*, const float*, ptrdiff_t) noexcept nogil
        void (*sum_rows)(const float*, ptrdiff_t, ptrdiff_t, float*) noexcept nogil
        void (*adam)(AdamStep, const float*, float*, float*, float*, ptrdiff_t) noexcept nogil

    Matrix transposed(Matrix matrix)
    const Loops* loops_for(const char* path)
    unsigned flush_denormals()
    void restore_mode(unsigned mode)


cdef enum:
    BLOCK_ROWS = 16 * DENSE_ROWS  # of a forward pass: their activations stay in the cache

cdef enum Loss:
    SQUARED
    CROSS_ENTROPY
    LOGISTIC
    LINEAR

LOSSES = {"squared": SQUARED, "cross_entropy": CROSS_ENTROPY, "logistic": LOGISTIC, "linear": LINEAR}


def forward(
    widths,
    str activation,
    const float[:, ::1] parameters,
    const float[:, :, :, ::1] x,
    float[:, :, :, ::1] out,
    const float[:, :, ::1] offsets=None,
):
    """Fills `out` from `x`. Both are (versions, members, rows, units).

    `offsets` are (members, rows, units), and are added to the first layer's sums in each version.
    """
    cdef Workspace work = Workspace(widths, activation, BLOCK_ROWS)
    cdef ptrdiff_t member, block, version, top, n_rows
    cdef const float* block_offsets = NULL
    cdef unsigned mode
    with nogil:
        mode = flush_denormals()
        for member in range(x.shape[1]):
            for block in range((x.shape[2] + BLOCK_ROWS - 1) // BLOCK_ROWS):
                top = block * BLOCK_ROWS
                n_rows = min(<ptrdiff_t>BLOCK_ROWS, x.shape[2] - top)
                if offsets is not None:
                    block_offsets = &offsets[member, top, 0]
                for version in range(x.shape[0]):
                    work.forward(&parameters[member, 0], &x[version, member, top, 0], n_rows, block_offsets, False)
                    memcpy(&out[version, member, top, 0], work.outputs, sizeof(float) * n_rows * out.shape[3])
        restore_mode(mode)


def train(
    widths,
    str activation,
    float[:, ::1] parameters,
    float[:, :, ::1] moments,
    const float[:, ::1] x,
    const float[:, ::1] y,
    str loss,
    const int64_t[:, :, ::1] rows,
    const double[::1] rates,
    ptrdiff_t steps_done,
    double beta1,
    double beta2,
    double epsilon,
    double weight_decay,
):
    """Takes a step of AdamW for each of the `rates`. `rows` is (members, steps, batch), and indexes `x` and `y`.

    The loss is a mean over the members and the batch. A row's is sum((outputs - y)²) if "squared",
    -sum(y * log_softmax(outputs)) if "cross_entropy", sum(softplus(outputs) - y * outputs) if "logistic", and
    sum(y * outputs) if "linear". `moments` is (2, members, parameters), and starts at zero.
    """
    cdef ptrdiff_t batch = rows.shape[2]
    cdef Workspace work = Workspace(widths, activation, batch)
    cdef Loss kind = LOSSES[loss]
    cdef float* batch_x = work.floats(batch * x.shape[1])
    cdef float* batch_y = work.floats(batch * y.shape[1])
    cdef float* gradient = work.floats(parameters.shape[1])
    cdef float row_share = 1.0 / (rows.shape[0] * batch)
    cdef ptrdiff_t member, step
    cdef unsigned mode
    with nogil:
        mode = flush_denormals()
        for member in range(rows.shape[0]):  # outermost, so that a member's parameters stay in the cache
            for step in range(rows.shape[1]):
                gather(&x[0, 0], x.shape[1], &rows[member, step, 0], batch, batch_x)
                gather(&y[0, 0], y.shape[1], &rows[member, step, 0], batch, batch_y)
                work.forward(&parameters[member, 0], batch_x, batch, NULL, True)
                differentiate(work.loops, kind, work.outputs, batch_y, batch, y.shape[1], row_share)
                work.backward(&parameters[member, 0], batch_x, batch, gradient)
                work.loops.adam(
                    adam_step(steps_done + step + 1, rates[step], beta1, beta2, epsilon, weight_decay),
                    gradient,
                    &moments[0, member, 0],
                    &moments[1, member, 0],
                    &parameters[member, 0],
                    parameters.shape[1],
                )
        restore_mode(mode)


cdef struct Layer:
    ptrdiff_t inputs, outputs
    ptrdiff_t weights_at, biases_at  # among a member's parameters
    float* values  # (rows, outputs); the backward pass replaces them with the gradient of the layer's sums
    float* slopes  # of the activation


@cython.final
cdef class Workspace:
    """The passes of one member over at most `max_rows` rows, and the memory that they need."""

    cdef const Loops* loops
    cdef Activation activate
    cdef Layer* layers
    cdef ptrdiff_t n_layers
    cdef float* outputs
    cdef Product product
    cdef list buffers

    def __cinit__(self, widths, str activation, ptrdiff_t max_rows):
        self.loops = loops_for(active().name)
        if self.loops == NULL:
            raise RuntimeError("This SIMD path has no dense kernel.")
        self.activate = self.loops.tanh if activation == "tanh" else self.loops.silu
        self.buffers = []
        self.n_layers = len(widths) - 1
        self.layers = <Layer*>calloc(self.n_layers, sizeof(Layer))
        if self.layers == NULL:
            raise MemoryError
        cdef Layer* layer
        cdef ptrdiff_t number, at = 0
        for number in range(self.n_layers):
            layer = &self.layers[number]
            layer.inputs = widths[number]
            layer.outputs = widths[number + 1]
            layer.weights_at = at
            layer.biases_at = at + layer.inputs * layer.outputs
            at = layer.biases_at + layer.outputs
            layer.values = self.floats(max_rows * layer.outputs)
            layer.slopes = self.floats(max_rows * layer.outputs)
        self.outputs = self.layers[self.n_layers - 1].values
        cdef ptrdiff_t widest = max(widths)
        self.product.panel = self.floats(max(widest, max_rows) * DENSE_COLUMNS)
        self.product.nonzeros = NULL  # smooth activations leave no zeros to skip
        self.product.tiles = self.floats((widest + DENSE_ROWS) * (max_rows + DENSE_ROWS))

    def __dealloc__(self):
        free(self.layers)

    cdef float* floats(self, ptrdiff_t count) except NULL:
        """Aligned memory that lasts as long as the workspace."""
        cdef unsigned char[::1] buffer = np.empty(sizeof(float) * count + SIMD_MAX_BYTES, np.uint8)
        self.buffers.append(buffer.base)
        return <float*>((<uintptr_t>&buffer[0] // SIMD_MAX_BYTES + 1) * SIMD_MAX_BYTES)

    cdef void forward(
        self, const float* parameters, const float* x, ptrdiff_t n_rows, const float* offsets, bint keep_slopes
    ) noexcept nogil:
        cdef Layer layer
        cdef ptrdiff_t number
        for number in range(self.n_layers):
            layer = self.layers[number]
            self.multiply(
                self.inputs_of(number, x),
                by_rows(parameters + layer.weights_at, layer.outputs),
                (n_rows, layer.inputs, layer.outputs),
                parameters + layer.biases_at,
                layer.values,
            )
            if number == 0 and offsets != NULL:
                self.loops.add(layer.values, offsets, n_rows * layer.outputs)
            if number < self.n_layers - 1:
                self.activate(layer.values, layer.slopes if keep_slopes else NULL, n_rows * layer.outputs)

    cdef void backward(self, const float* parameters, const float* x, ptrdiff_t n_rows, float* gradient) noexcept nogil:
        """From the gradient of the outputs, which has replaced them, to that of the parameters."""
        cdef Layer layer, below
        cdef ptrdiff_t number
        for number in reversed(range(self.n_layers)):
            layer = self.layers[number]
            self.loops.sum_rows(layer.values, n_rows, layer.outputs, gradient + layer.biases_at)
            self.multiply(
                transposed(self.inputs_of(number, x)),
                by_rows(layer.values, layer.outputs),
                (layer.inputs, n_rows, layer.outputs),
                NULL,
                gradient + layer.weights_at,
            )
            if number:
                below = self.layers[number - 1]
                self.multiply(
                    by_rows(layer.values, layer.outputs),
                    transposed(by_rows(parameters + layer.weights_at, layer.outputs)),
                    (n_rows, layer.outputs, layer.inputs),
                    NULL,
                    below.values,
                )
                self.loops.scale(below.values, below.slopes, n_rows * layer.inputs)

    cdef Matrix inputs_of(self, ptrdiff_t number, const float* x) noexcept nogil:
        if number == 0:
            return by_rows(x, self.layers[0].inputs)
        return by_rows(self.layers[number - 1].values, self.layers[number].inputs)

    cdef void multiply(
        self, Matrix left, Matrix right, (ptrdiff_t, ptrdiff_t, ptrdiff_t) sides, const float* bias, float* out
    ) noexcept nogil:
        self.product.rows, self.product.depth, self.product.columns = sides
        self.product.left = left
        self.product.right = right
        self.product.bias = bias
        self.product.out = out
        self.loops.multiply(&self.product)


cdef inline Matrix by_rows(const float* values, ptrdiff_t width) noexcept nogil:
    cdef Matrix matrix
    matrix.values = values
    matrix.row_step = width
    matrix.column_step = 1
    return matrix


cdef void gather(const float* table, ptrdiff_t width, const int64_t* rows, ptrdiff_t n_rows, float* out) noexcept nogil:
    cdef ptrdiff_t i
    for i in range(n_rows):
        memcpy(out + i * width, table + rows[i] * width, sizeof(float) * width)


cdef void differentiate(
    const Loops* loops, Loss loss, float* outputs, const float* y, ptrdiff_t n_rows, ptrdiff_t width, float row_share
) noexcept nogil:
    """Replaces the outputs with the gradient of the loss."""
    cdef ptrdiff_t i, row
    cdef float largest, total, mass
    if loss == LINEAR:
        for i in range(n_rows * width):
            outputs[i] = row_share * y[i]
    elif loss == SQUARED:
        for i in range(n_rows * width):
            outputs[i] = 2 * row_share * (outputs[i] - y[i])
    elif loss == LOGISTIC:
        loops.exp(outputs, n_rows * width)
        for i in range(n_rows * width):
            outputs[i] = row_share * (outputs[i] / (1 + outputs[i]) - y[i])
    else:
        for row in range(n_rows):
            largest = outputs[row * width]
            for i in range(row * width, (row + 1) * width):
                largest = max(largest, outputs[i])
            for i in range(row * width, (row + 1) * width):
                outputs[i] -= largest
        loops.exp(outputs, n_rows * width)
        for row in range(n_rows):
            total = 0
            mass = 0
            for i in range(row * width, (row + 1) * width):
                total += outputs[i]
                mass += y[i]
            for i in range(row * width, (row + 1) * width):
                outputs[i] = row_share * (mass / total * outputs[i] - y[i])


cdef AdamStep adam_step(
    ptrdiff_t number, double rate, double beta1, double beta2, double epsilon, double weight_decay
) noexcept nogil:
    cdef double root_correction = sqrt(1 - pow(beta2, number))
    cdef AdamStep step
    step.beta1 = beta1
    step.beta2 = beta2
    step.rate = rate * root_correction / (1 - pow(beta1, number))
    step.epsilon = epsilon * root_correction
    step.shrinkage = 1 - rate * weight_decay
    return step
