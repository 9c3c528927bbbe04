"""Forward search in a model whose features are matched bit-parallel, with one node per distinct memory."""

import numpy as np

from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from swar._kernels.simd cimport lowest_bit

cdef enum:
    MAX_DEPTH = 4096
    VISITS_PER_NODE = 10
    MAX_ATTEMPTS = 3  # budgets spent on one node, after which its best action so far stands
    CACHE_WORDS = 16_000_000


cdef class Planner:
    """Finds the action of best discounted value, by trials that tighten an upper and a lower bound on each node.

    A node is a memory: bits of partly matched conjunctions. A step shifts them, sets `firsts`, and ANDs the action's
    mask. Then each head in turn draws one of its classes head_starts[h]:head_starts[h + 1], and ANDs that class's
    mask. A head scores its classes with `intercepts` plus the entries of every set bit in head_finals[h], and takes
    the softmax, or the scores as chances. Only classes of the last head may end the episode.

    Outcomes less likely than `least_chance` are not followed, unless they are a head's likeliest; their reward counts.
    Nodes and their bounds are kept from one decision to the next. Rewards must be from -1 to 1.
    """

    cdef const uint64_t[::1] firsts
    cdef const uint64_t[:, ::1] action_masks, class_masks, head_finals
    cdef const int64_t[::1] head_starts, entry_starts
    cdef const int32_t[::1] entry_class
    cdef const double[::1] intercepts, entry_weight, class_reward
    cdef const uint8_t[::1] class_ends
    cdef bint softmax
    cdef double discount, least_chance, tolerance, highest, lowest
    cdef Py_ssize_t n_words, n_actions, n_heads, max_nodes, reserve

    cdef readonly Py_ssize_t n_nodes
    cdef Py_ssize_t n_edges, n_choices
    cdef uint64_t[:, ::1] memories, work
    cdef int32_t[::1] table, slot, first_choice, decision, child, edge_starts, path
    cdef double[::1] upper, lower, reward, chance, scores, upper_q, lower_q

    def __init__(
        self, firsts, action_masks, head_starts, head_finals, intercepts, entry_starts, entry_class, entry_weight,
        class_masks, class_reward, class_ends, softmax, discount, max_nodes, least_chance, tolerance,
    ):
        self.firsts = firsts
        self.action_masks = action_masks
        self.head_starts = head_starts
        self.head_finals = head_finals
        self.intercepts = intercepts
        self.entry_starts = entry_starts
        self.entry_class = entry_class
        self.entry_weight = entry_weight
        self.class_masks = class_masks
        self.class_reward = class_reward
        self.class_ends = class_ends
        self.softmax = softmax
        self.discount = discount
        self.max_nodes = max_nodes
        self.least_chance = least_chance
        self.tolerance = tolerance
        self.n_words = len(firsts)
        self.n_actions = len(action_masks)
        self.n_heads = len(head_finals)
        most = np.maximum.reduceat(class_reward, head_starts[: self.n_heads]).sum()
        least = np.minimum.reduceat(class_reward, head_starts[: self.n_heads]).sum()
        self.highest = most / (1 - discount)
        self.lowest = least / (1 - discount)
        if class_ends.any():
            self.highest = max(self.highest, most)
            self.lowest = min(self.lowest, least)
        # One decision adds at most this many edges and choices, and one node more.
        self.reserve = max_nodes + self.n_actions * (int(1 / least_chance) + 2)
        capacity = int(np.clip(CACHE_WORDS // (self.n_words + 8), 2 * self.reserve, 32 * self.reserve))
        self.memories = np.empty((capacity, self.n_words), np.uint64)
        self.work = np.empty((self.n_heads + 1, self.n_words), np.uint64)
        self.table = np.full(1 << (2 * capacity).bit_length(), -1, np.int32)
        self.path = np.empty(MAX_DEPTH, np.int32)
        self.slot, self.first_choice, self.decision = np.empty((3, capacity + 1), np.int32)
        self.child, self.edge_starts = np.empty((2, capacity + 1), np.int32)
        self.upper, self.lower, self.reward, self.chance = np.empty((4, capacity))
        self.scores = np.empty(len(intercepts))
        self.upper_q, self.lower_q = np.empty((2, self.n_actions))
        self.forget()

    def forget(self):
        np.asarray(self.table)[np.asarray(self.slot)[: self.n_nodes]] = -1
        self.n_nodes = self.n_edges = self.n_choices = self.edge_starts[0] = 0

    def decide(self, const uint64_t[::1] memory):
        """The best action, within the tolerance unless the budget of nodes ran out."""
        cdef Py_ssize_t action
        self.make_room()
        with nogil:
            action = self.search(self.node_of(&memory[0]))
        return action

    def bounds(self, const uint64_t[::1] memory):
        """The lower and the upper bound on each action's value, within the tolerance unless the budget ran out."""
        self.make_room()
        with nogil:
            self.narrow(self.node_of(&memory[0]))
        return np.array(self.lower_q), np.array(self.upper_q)

    cdef make_room(self):
        if max(self.n_nodes, self.n_edges + self.n_choices) + self.reserve >= self.upper.shape[0]:
            self.forget()

    cdef void narrow(self, Py_ssize_t root) noexcept nogil:
        cdef Py_ssize_t limit = self.n_edges + self.n_choices + self.max_nodes
        cdef Py_ssize_t vaguest, action, visits = 0
        if self.first_choice[root] < 0:
            self.expand(root)
        while True:
            self.back_up(root)
            vaguest = 0
            for action in range(1, self.n_actions):
                if self.gap(action) > self.gap(vaguest):
                    vaguest = action
            if self.gap(vaguest) <= self.tolerance or self.is_spent(limit, visits):
                return
            visits += self.trial(root, vaguest, self.gap(vaguest) / 2, limit)

    cdef inline bint is_spent(self, Py_ssize_t limit, Py_ssize_t visits) noexcept nogil:
        return self.n_edges + self.n_choices >= limit or visits >= VISITS_PER_NODE * self.max_nodes

    cdef Py_ssize_t search(self, Py_ssize_t root) noexcept nogil:
        cdef Py_ssize_t limit = self.n_edges + self.n_choices + self.max_nodes
        cdef Py_ssize_t best, rival, action, visits = 0
        if self.first_choice[root] < 0:
            self.expand(root)
        while self.decision[root] < 0:
            self.back_up(root)
            best = self.first_best(self.lower_q)
            rival = -1
            for action in range(self.n_actions):
                if action != best and (rival < 0 or self.upper_q[action] > self.upper_q[rival]):
                    rival = action
            if rival < 0 or self.upper_q[rival] <= self.lower_q[best] + self.tolerance:
                self.decision[root] = best
            elif self.is_spent(limit, visits):
                self.decision[root] = best if self.decision[root] == -MAX_ATTEMPTS else self.decision[root] - 1
                return best
            else:  # narrow the vaguer of the two
                action = rival if self.gap(rival) > self.gap(best) else best
                visits += self.trial(root, action, self.gap(action) / 2, limit)
        return self.decision[root]

    cdef inline double gap(self, Py_ssize_t action) noexcept nogil:
        return self.upper_q[action] - self.lower_q[action]

    cdef Py_ssize_t first_best(self, const double[::1] values) noexcept nogil:
        cdef Py_ssize_t action, best = 0
        for action in range(1, self.n_actions):
            if values[action] > values[best] + 1e-12:
                best = action
        return best

    cdef Py_ssize_t trial(self, Py_ssize_t node, Py_ssize_t action, double allowed, Py_ssize_t limit) noexcept nogil:
        """Follow hopeful actions to the outcomes whose bounds are furthest from `allowed`; then back the path up."""
        cdef Py_ssize_t edge, choice, step, depth = 0
        cdef double excess, largest
        while depth < MAX_DEPTH:
            choice = self.first_choice[node] + action
            node = -1
            largest = 0
            allowed /= self.discount
            for edge in range(self.edge_starts[choice], self.edge_starts[choice + 1]):
                excess = self.chance[edge] * (self.upper[self.child[edge]] - self.lower[self.child[edge]] - allowed)
                if excess > largest:
                    node = self.child[edge]
                    largest = excess
            if node < 0 or (self.first_choice[node] < 0 and self.n_edges + self.n_choices >= limit):
                break
            if self.first_choice[node] < 0:
                self.expand(node)
            self.back_up(node)
            action = self.first_best(self.upper_q)
            self.path[depth] = node
            depth += 1
        for step in range(depth - 2, -1, -1):
            self.back_up(self.path[step])
        return depth + 1

    cdef void back_up(self, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t action, edge, choice
        cdef double highest = self.lowest
        cdef double lowest = self.lowest
        cdef double high, low
        for action in range(self.n_actions):
            choice = self.first_choice[node] + action
            high = 0
            low = 0
            for edge in range(self.edge_starts[choice], self.edge_starts[choice + 1]):
                high += self.chance[edge] * self.upper[self.child[edge]]
                low += self.chance[edge] * self.lower[self.child[edge]]
            self.upper_q[action] = self.reward[choice] + self.discount * high
            self.lower_q[action] = self.reward[choice] + self.discount * low
            highest = max(highest, self.upper_q[action])
            lowest = max(lowest, self.lower_q[action])
        self.upper[node] = highest
        self.lower[node] = lowest

    cdef void expand(self, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t action, word
        cdef uint64_t carry, shifted
        self.first_choice[node] = self.n_choices
        for action in range(self.n_actions):
            carry = 0
            for word in range(self.n_words):
                shifted = self.memories[node, word] << 1 | carry
                self.work[0, word] = (shifted | self.firsts[word]) & self.action_masks[action, word]
                carry = self.memories[node, word] >> 63
            self.reward[self.n_choices] = 0
            self.branch(0, 1)
            self.n_choices += 1
            self.edge_starts[self.n_choices] = self.n_edges

    cdef void branch(self, Py_ssize_t head, double mass) noexcept nogil:
        """Add the edges of every outcome from this head on, which together have the chance `mass`."""
        cdef Py_ssize_t k, word, likeliest = -1
        cdef double going_on = 0, followed = 0
        if head == self.n_heads:
            if self.discount > 0:
                self.child[self.n_edges] = self.node_of(&self.work[head, 0])
                self.chance[self.n_edges] = mass
                self.n_edges += 1
            return
        self.predict(head)
        for k in range(self.head_starts[head], self.head_starts[head + 1]):
            self.scores[k] *= mass
            self.reward[self.n_choices] += self.scores[k] * self.class_reward[k]
            self.scores[k] *= not self.class_ends[k]
            going_on += self.scores[k]
            if self.scores[k] > 0 and (likeliest < 0 or self.scores[k] > self.scores[likeliest]):
                likeliest = k
        for k in range(self.head_starts[head], self.head_starts[head + 1]):
            self.scores[k] *= self.scores[k] >= self.least_chance or k == likeliest
            followed += self.scores[k]
        for k in range(self.head_starts[head], self.head_starts[head + 1]):
            if self.scores[k] > 0:
                for word in range(self.n_words):
                    self.work[head + 1, word] = (
                        self.work[head, word] & self.class_masks[k, word] & ~self.head_finals[head, word]
                    )
                self.branch(head + 1, self.scores[k] * going_on / followed)

    cdef void predict(self, Py_ssize_t head) noexcept nogil:
        cdef Py_ssize_t first = self.head_starts[head]
        cdef Py_ssize_t past = self.head_starts[head + 1]
        cdef Py_ssize_t k, word, bit, entry
        cdef uint64_t bits
        cdef double top, total = 0
        memcpy(&self.scores[first], &self.intercepts[first], 8 * (past - first))
        for word in range(self.n_words):
            bits = self.work[head, word] & self.head_finals[head, word]
            while bits:
                bit = 64 * word + lowest_bit(bits)
                for entry in range(self.entry_starts[bit], self.entry_starts[bit + 1]):
                    self.scores[self.entry_class[entry]] += self.entry_weight[entry]
                bits &= bits - 1
        if self.softmax:
            top = self.scores[first]
            for k in range(first, past):
                top = max(top, self.scores[k])
            for k in range(first, past):
                self.scores[k] = exp(self.scores[k] - top)
                total += self.scores[k]
            for k in range(first, past):
                self.scores[k] /= total
        else:
            for k in range(first, past):
                total += self.scores[k]
            if total > 1 + 1e-9:  # a damaged file's leaves may overlap, and `reserve` has room for a total of 1
                for k in range(first, past):
                    self.scores[k] /= total

    cdef Py_ssize_t node_of(self, const uint64_t* memory) noexcept nogil:
        """Equal memories have the same future, so they share a node."""
        cdef uint64_t code = 0
        cdef Py_ssize_t word, node, slot, wrap = self.table.shape[0] - 1
        for word in range(self.n_words):
            code = (code ^ memory[word]) * 0x9E3779B97F4A7C15ULL
            code ^= code >> 32
        slot = (code * 0xBF58476D1CE4E5B9ULL >> 32) & wrap
        while self.table[slot] >= 0:
            if memcmp(&self.memories[self.table[slot], 0], memory, 8 * self.n_words) == 0:
                return self.table[slot]
            slot = (slot + 1) & wrap
        node = self.table[slot] = self.n_nodes
        self.slot[node] = slot
        self.n_nodes += 1
        memcpy(&self.memories[node, 0], memory, 8 * self.n_words)
        self.first_choice[node] = self.decision[node] = -1
        self.upper[node] = self.highest
        self.lower[node] = self.lowest
        return node
