"""The graph of a model whose features are matched bit-parallel, with one node per distinct memory."""

import numpy as np

from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from swar._kernels.simd cimport lowest_bit

cdef enum:  # the columns of `gates`
    SOURCE, VALUE, TARGET
cdef enum:  # the masks of an action or a class
    ENTERING, STAYING, FALLING, N_MASKS


cdef class MemoryGraph:
    """A node is a memory. An expanded one has a *choice* for each action, with a mean reward and edges to outcomes.

    A step shifts the memory's bits, sets `firsts`, and clears the target of each of the `gates` whose source lacked
    its value. Then the action, and one class of each head in turn, ANDs its ENTERING mask into those bits, its
    STAYING mask into the memory's own, and its FALLING mask into the memory shifted back. The next memory is the OR of
    the three.

    Head h has the classes head_starts[h]:head_starts[h + 1]. It scores them with `intercepts` plus the entries of
    every set bit in head_finals[h], and takes the softmax, or the scores as chances. Only classes of the last head may
    end the episode. Outcomes less likely than `least_chance` get no edge, unless they are a head's likeliest; their
    reward counts.
    """

    cdef const uint64_t[::1] firsts
    cdef const uint64_t[:, ::1] head_finals
    cdef const uint64_t[:, :, ::1] action_masks, class_masks
    cdef const int64_t[:, ::1] gates
    cdef const int64_t[::1] head_starts, entry_starts
    cdef const int32_t[::1] entry_class
    cdef const double[::1] intercepts, entry_weight, class_reward
    cdef const uint8_t[::1] class_ends
    cdef bint softmax
    cdef double least_chance
    cdef Py_ssize_t n_words, n_actions, n_heads

    cdef readonly Py_ssize_t n_nodes, n_edges, n_expanded
    cdef readonly Py_ssize_t most_edges  # of one node
    cdef readonly uint64_t[:, ::1] memories
    cdef readonly int32_t[::1] expanded  # the nodes, in the order of their choices
    cdef readonly int32_t[::1] first_choice  # per node, or -1
    cdef readonly double[::1] likeliest_entry  # per node, the highest chance of an edge into it
    cdef uint64_t[:, :, ::1] work
    cdef int32_t[::1] table, slot, child, edge_starts
    cdef double[::1] reward, chance, scores

    def __init__(
        self, firsts, gates, action_masks, head_starts, head_finals, intercepts, entry_starts, entry_class,
        entry_weight, class_masks, class_reward, class_ends, softmax, least_chance, max_expanded, max_edges, n_added,
    ):
        """There is room for one further node's edges beyond `max_edges`, and for `n_added` calls of `add`."""
        self.firsts = firsts
        self.gates = gates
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
        self.least_chance = least_chance
        self.n_words = len(firsts)
        self.n_actions = len(action_masks)
        self.n_heads = len(head_finals)
        n_outcomes = min(np.diff(head_starts).prod(dtype=float), 1 / least_chance + 2)
        self.most_edges = self.n_actions * int(n_outcomes)
        capacity = max_edges + self.most_edges + n_added
        self.memories = np.empty((capacity, self.n_words), np.uint64)
        self.work = np.empty((self.n_heads + 1, N_MASKS, self.n_words), np.uint64)
        self.table = np.full(1 << (2 * capacity).bit_length(), -1, np.int32)
        self.slot, self.first_choice, self.child = np.empty((3, capacity), np.int32)
        self.likeliest_entry, self.chance = np.empty((2, capacity))
        self.expanded = np.empty(max_expanded, np.int32)
        self.edge_starts = np.zeros(max_expanded * self.n_actions + 1, np.int32)
        self.reward = np.empty(max_expanded * self.n_actions)
        self.scores = np.empty(len(intercepts))

    def add(self, const uint64_t[::1] memory):
        """The memory's node, which is added if it is new."""
        if self.n_nodes == self.slot.shape[0]:
            raise MemoryError("The graph is full.")
        return self.node_of(&memory[0])

    def expand(self, const int64_t[::1] nodes, Py_ssize_t max_expanded, Py_ssize_t max_edges):
        """Expand the nodes that have no choices yet, within these limits. Returns whether all now have."""
        cdef Py_ssize_t i
        max_expanded = min(max_expanded, self.expanded.shape[0])
        with nogil:
            for i in range(nodes.shape[0]):
                if self.first_choice[nodes[i]] >= 0:
                    continue
                if self.n_expanded >= max_expanded or self.n_edges > max_edges or not self.has_room():
                    with gil:
                        return False
                self.expand_node(nodes[i])
        return True

    def shrink(self, Py_ssize_t n_nodes, Py_ssize_t n_expanded):
        """Back to when it had so many nodes and expanded ones."""
        cdef Py_ssize_t i
        for i in range(n_expanded, self.n_expanded):
            self.first_choice[self.expanded[i]] = -1
        for i in range(n_nodes, self.n_nodes):
            self.table[self.slot[i]] = -1
        self.n_nodes = n_nodes
        self.n_expanded = n_expanded
        self.n_edges = self.edge_starts[n_expanded * self.n_actions]

    def action_values(self, const int64_t[::1] nodes, const double[::1] values, double discount):
        """Expanded nodes x actions, from the value of each node."""
        cdef double[:, ::1] found = np.empty((len(nodes), self.n_actions))
        cdef Py_ssize_t i, action, choice, edge
        cdef double ahead
        with nogil:
            for i in range(nodes.shape[0]):
                for action in range(self.n_actions):
                    choice = self.first_choice[nodes[i]] + action
                    ahead = 0
                    for edge in range(self.edge_starts[choice], self.edge_starts[choice + 1]):
                        ahead += self.chance[edge] * values[self.child[edge]]
                    found[i, action] = self.reward[choice] + discount * ahead
        return np.asarray(found)

    def draw(self, const int64_t[::1] nodes, const int64_t[::1] actions, const double[::1] uniforms):
        """The node that follows each expanded one, or -1 at an episode's end."""
        cdef int64_t[::1] drawn = np.full(len(nodes), -1, np.int64)
        cdef Py_ssize_t i, choice, edge
        cdef double left
        with nogil:
            for i in range(nodes.shape[0]):
                choice = self.first_choice[nodes[i]] + actions[i]
                left = uniforms[i]
                for edge in range(self.edge_starts[choice], self.edge_starts[choice + 1]):
                    left -= self.chance[edge]
                    if left < 0:
                        drawn[i] = self.child[edge]
                        break
        return np.asarray(drawn)

    cdef inline bint has_room(self) noexcept nogil:
        return max(self.n_nodes, self.n_edges) + self.most_edges <= self.slot.shape[0]

    cdef void expand_node(self, Py_ssize_t node) noexcept nogil:
        cdef const uint64_t* memory = &self.memories[node, 0]
        cdef Py_ssize_t action, word, mask, gate, source, target, choice = self.n_expanded * self.n_actions
        cdef uint64_t from_below, from_above
        self.first_choice[node] = choice
        self.expanded[self.n_expanded] = node
        self.n_expanded += 1
        for action in range(self.n_actions):
            for word in range(self.n_words):
                from_below = memory[word - 1] >> 63 if word else 0
                from_above = memory[word + 1] << 63 if word + 1 < self.n_words else 0
                self.work[0, ENTERING, word] = memory[word] << 1 | from_below | self.firsts[word]
                self.work[0, STAYING, word] = memory[word]
                self.work[0, FALLING, word] = memory[word] >> 1 | from_above
                for mask in range(N_MASKS):
                    self.work[0, mask, word] &= self.action_masks[action, mask, word]
            for gate in range(self.gates.shape[0]):
                source = self.gates[gate, SOURCE]
                target = self.gates[gate, TARGET]
                if <int64_t>(memory[source >> 6] >> (source & 63) & 1) != self.gates[gate, VALUE]:
                    self.work[0, ENTERING, target >> 6] &= ~(<uint64_t>1 << (target & 63))
            self.reward[choice + action] = 0
            self.branch(choice + action, 0, 1)
            self.edge_starts[choice + action + 1] = self.n_edges

    cdef void branch(self, Py_ssize_t choice, Py_ssize_t head, double mass) noexcept nogil:
        """Add the edges of every outcome from this head on, which together have the chance `mass`."""
        cdef Py_ssize_t k, word, mask, likeliest = -1
        cdef double going_on = 0, followed = 0
        if head == self.n_heads:
            self.add_edge(mass)
            return
        self.predict(head)
        for k in range(self.head_starts[head], self.head_starts[head + 1]):
            self.scores[k] *= mass
            self.reward[choice] += self.scores[k] * self.class_reward[k]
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
                    for mask in range(N_MASKS):
                        self.work[head + 1, mask, word] = self.work[head, mask, word] & self.class_masks[k, mask, word]
                    self.work[head + 1, ENTERING, word] &= ~self.head_finals[head, word]
                self.branch(choice, head + 1, self.scores[k] * going_on / followed)

    cdef void add_edge(self, double chance) noexcept nogil:
        cdef Py_ssize_t word, node, last = self.n_heads
        for word in range(self.n_words):
            self.work[last, ENTERING, word] |= self.work[last, STAYING, word] | self.work[last, FALLING, word]
        node = self.node_of(&self.work[last, ENTERING, 0])
        self.likeliest_entry[node] = max(self.likeliest_entry[node], chance)
        self.child[self.n_edges] = node
        self.chance[self.n_edges] = chance
        self.n_edges += 1

    cdef void predict(self, Py_ssize_t head) noexcept nogil:
        """Leave the chances of the head's classes in `scores`."""
        cdef Py_ssize_t first = self.head_starts[head]
        cdef Py_ssize_t past = self.head_starts[head + 1]
        cdef Py_ssize_t k, word, bit, entry
        cdef uint64_t bits
        cdef double top, total = 0
        memcpy(&self.scores[first], &self.intercepts[first], 8 * (past - first))
        for word in range(self.n_words):
            bits = self.work[head, ENTERING, word] & self.head_finals[head, word]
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
            if total > 1 + 1e-9:  # a damaged file's leaves may overlap, and `most_edges` is for a total of 1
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
        self.first_choice[node] = -1
        self.likeliest_entry[node] = 0
        return node
