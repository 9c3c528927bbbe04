"""What the Cython kernels compute, in plain NumPy, and random inputs for them."""

import pickle
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from swar._kernels.shard import Shard


@dataclass
class Log:
    events: np.ndarray  # bool, (horizon + rows) x atoms
    depth: np.ndarray
    horizon: int
    among: np.ndarray

    @property
    def n_slots(self):
        return (self.horizon + 1) * self.events.shape[1]

    def holds(self, slots):
        result = self.among.copy()
        for slot in slots:
            lag, atom = divmod(slot, self.events.shape[1])
            result &= self.events[self.horizon - lag : len(self.events) - lag, atom] & (self.depth >= lag)
        return result

    def row_set(self):
        return np.packbits(np.append(self.among, np.zeros(-len(self.among) % 64, bool)), bitorder="little").view(
            np.uint64
        )

    def shard(self, rng):
        """With the atoms shuffled, any number of them dense, and perhaps in read-only memory."""
        n_atoms = self.events.shape[1]
        place = rng.permutation(n_atoms).astype(np.int32)
        n_dense = int(rng.choice([0, n_atoms, rng.integers(n_atoms + 1)], p=[0.1, 0.4, 0.5]))
        shard = Shard(self.depth, self.horizon, place, n_dense)
        rows, atoms = np.nonzero(self.events)
        if rng.random() < 0.5:
            shard.add_dense(atoms.astype(np.int16), np.r_[-1, place].astype(np.int32), 0, rows.astype(np.int32))
        else:  # each atom as a channel, with a code in every row
            for atom, holds in enumerate(self.events.T):
                codes = np.where(holds, 1, rng.integers(-1, 1)).astype(rng.choice([np.int8, np.int32]))
                shard.add_dense(codes, np.array([-1, -1, place[atom]], np.int32), 0)
        shard.finish()
        by_row = sparse.csr_array(self.events[:, np.argsort(place)[n_dense:]])
        by_atom = by_row.tocsc()
        shard.set_rare(*(a.astype(np.int32) for a in (by_row.indptr, by_row.indices, by_atom.indptr, by_atom.indices)))
        if rng.random() < 0.5:
            buffers = []
            data = pickle.dumps(shard, 5, buffer_callback=buffers.append)
            return pickle.loads(data, buffers=[bytes(buffer.raw()) for buffer in buffers])
        return shard


def pack(lists):
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return starts, np.array([item for items in lists for item in items], np.int32)


def random_log(rng):
    n_rows = rng.choice([1, 63, 64, 65, 300, 2_500])
    horizon = int(rng.choice([0, 1, 3, 9, 70]))
    n_atoms = rng.choice([1, 7, 8, 9, 40] if horizon > 9 else [1, 7, 8, 9, 40, 130])
    starts = rng.random(n_rows) < rng.choice([0, 0.01, 0.3])
    steps = np.arange(n_rows)
    depth = np.minimum(steps - np.maximum.accumulate(np.where(starts, steps, -horizon)), horizon).astype(np.uint16)
    events = rng.random((horizon + n_rows, n_atoms)) < rng.choice([0.02, 0.5, 1.0], n_atoms)
    return Log(events, depth, horizon, rng.random(n_rows) < rng.choice([0.5, 1.0]))


def random_conjunctions(rng, log, count):
    return [tuple(sorted(set(rng.integers(log.n_slots, size=rng.integers(4)).tolist()))) for _ in range(count)]


def normaliser(design, size, entries, weights, n_classes):
    """The value, its gradient, the curvature and the probabilities."""
    logits = np.zeros((len(size), n_classes))
    for column, k, weight in entries:
        logits[:, k] += design[:, column] * weights[weight]
    p = special.softmax(logits, axis=1)
    gradient, curvature = np.zeros((2, len(weights)))
    for column, k, weight in entries:
        gradient[weight] += (size * design[:, column]) @ p[:, k]
        curvature[weight] += (size * design[:, column] ** 2) @ (p[:, k] * (1 - p[:, k]))
    return size @ special.logsumexp(logits, axis=1), gradient, curvature, p


def hessian(holds, classes, weights, n_weights, size, p):
    """For entries: whether each holds in each group, its class and its weight."""
    features = np.zeros((len(size), p.shape[1], n_weights))
    for entry, (k, weight) in enumerate(zip(classes, weights, strict=True)):
        features[:, k, weight] += holds[:, entry]
    centred = features - np.einsum("gk,gkw->gw", p, features)[:, None]
    return np.einsum("g,gk,gkv,gkw->vw", size, p, centred, centred)


def signed_gains(table, parent_row, fitted, variances):
    """candidates x terms, for one parent whose own row comes first."""
    slope, variance = np.hsplit(table, 2)
    own_slope, own_variance = np.hsplit(parent_row, 2)
    share = variance / np.where(fitted, own_variance, variances)
    slope = slope - fitted * share * own_slope
    variance = np.maximum(variance * (1 - share), 1e-6)
    ratio = np.abs(slope) / variance
    bennett = variance * ((1 + ratio) * np.log1p(ratio) - ratio)
    return -np.sign(slope) * bennett * (1 - 0.1 * share - 0.02 * (slope > 0))


def lasso_by_coordinates(gram, linear, penalty):
    """argmin x @ gram @ x / 2 - linear @ x + penalty @ |x|."""
    x = np.zeros(len(linear))
    for _ in range(20_000):
        before = x.copy()
        for i in range(len(x)):
            pull = linear[i] - gram[i] @ x + gram[i, i] * x[i]
            x[i] = np.sign(pull) * max(abs(pull) - penalty[i], 0) / gram[i, i]
        if np.abs(x - before).max() < 1e-13:
            break
    return x
