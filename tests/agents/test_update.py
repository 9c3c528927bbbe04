"""The hand-written gradients against autograd, and the update against TD3 as published."""

import copy

import gymnasium as gym
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import nn

from swar import TD3Config
from swar._agents.learner import Learner
from swar._agents.networks import Stack, adam, adam_step
from swar._agents.replay import Batch
from tests.agents.toys import Aim


class FixedBatch:
    def __init__(self, batch):
        self.sample = lambda size, generator: batch


def as_modules(stack):
    networks = []
    for member in range(len(stack._layers[0][0])):
        layers = []
        for weight, bias in stack._layers:
            linear = nn.Linear(*weight.shape[1:], device="meta")
            linear.weight = nn.Parameter(weight[member].T.clone())
            linear.bias = nn.Parameter(bias[member, 0].clone())
            layers += [linear, nn.ReLU()]
        networks.append(nn.Sequential(*layers[:-1]))
    return nn.ModuleList(networks)


def random_batch(rows, generator):
    observations, actions, reached, rewards, ends = torch.randn(rows, 10, generator=generator).split([3, 2, 3, 1, 1], 1)
    return Batch(observations, actions.tanh(), reached, rewards, (ends < 1).float())


@pytest.mark.parametrize("widths", [(5, 70, 1), (1, 17, 9, 33, 4)])
def test_gradients_match_autograd(simd_path, widths):
    generator = torch.Generator().manual_seed(0)
    stack = Stack(2, widths, TD3Config(batch_size=19), generator, torch.device("cpu"))
    x = torch.randn(19, widths[0], generator=generator)
    delta = torch.randn(2, 19, widths[-1], generator=generator)
    networks = as_modules(stack)
    expected = torch.stack([network(x) for network in networks])
    expected.backward(delta)

    torch.testing.assert_close(stack(x), expected)
    torch.testing.assert_close(stack.trace(x), expected)
    stack.descend(delta)
    for member, network in enumerate(networks):
        for (weight, bias), linear in zip(stack._gradients, network[::2], strict=True):
            torch.testing.assert_close(weight[member], linear.weight.grad.T)
            torch.testing.assert_close(bias[member, 0], linear.bias.grad)


def test_no_step_is_taken_on_overwritten_activations():
    stack = Stack(2, (3, 4, 1), TD3Config(batch_size=5), torch.Generator(), torch.device("cpu"))
    x = torch.zeros(5, 3)
    outputs = stack.trace(x)
    stack.target(x)
    with pytest.raises(AssertionError, match="must follow trace"):
        stack.descend(outputs)


def test_updates_match_a_plain_td3(simd_path):
    config = TD3Config(batch_size=32, hidden=(20, 20), learning_rate=0.01, discount=0.9, tau=0.3, target_noise=0.6)
    weights, noise, same_noise = (torch.Generator().manual_seed(seed) for seed in (0, 1, 1))
    learner = Learner(3, 2, config, weights, noise)
    (actor,) = as_modules(learner.actor)
    critics = as_modules(learner.critics)
    slow_actor, slow_critics = copy.deepcopy((actor, critics))
    actor_adam, critic_adam = (torch.optim.Adam(network.parameters(), 0.01) for network in (actor, critics))

    for update in range(1, 7):
        s, a, s2, r, continues = batch = random_batch(32, weights)
        learner.update(FixedBatch(batch), with_actor=update % 2 == 0)

        with torch.no_grad():
            a2 = slow_actor(s2).tanh() + torch.empty(32, 2).normal_(0, 0.6, generator=same_noise).clamp(-0.5, 0.5)
            y = r + 0.9 * continues * torch.min(*(q(torch.hstack([s2, a2.clamp(-1, 1)])) for q in slow_critics))
        critic_adam.zero_grad()
        sum((q(torch.hstack([s, a])) - y).square().mean() for q in critics).backward()
        critic_adam.step()
        if update % 2 == 0:
            actor_adam.zero_grad()
            (-critics[0](torch.hstack([s, actor(s).tanh()])).mean()).backward()
            actor_adam.step()
            for slow, fast in ((slow_actor, actor), (slow_critics, critics)):
                for behind, ahead in zip(slow.parameters(), fast.parameters(), strict=True):
                    behind.data.lerp_(ahead.data, 0.3)

    x = torch.hstack([s, a])
    torch.testing.assert_close(learner.policy(s), actor(s).tanh(), atol=1e-4, rtol=0)
    torch.testing.assert_close(learner.critics(x), torch.stack([q(x) for q in critics]), atol=1e-4, rtol=0)
    torch.testing.assert_close(learner.critics.target(x), torch.stack([q(x) for q in slow_critics]), atol=1e-4, rtol=0)


def test_updates_match_stable_baselines3s(monkeypatch):
    """With the same weights, batches and settings. So neither learns more from a step than the other."""
    generator = torch.Generator().manual_seed(0)
    learner = Learner(3, 2, TD3Config(batch_size=32, hidden=(20, 20), target_noise=0), generator, generator)
    env = gym.Wrapper(Aim((-1, -1), (1, 1)))
    env.observation_space = gym.spaces.Box(-9, 9, (3,))
    peer = sb3.TD3(
        "MlpPolicy", env, 3e-4, 10, target_policy_noise=0, policy_kwargs={"net_arch": [20, 20]}, device="cpu"
    )
    peer.set_logger(Logger(None, []))
    for stack, networks in [
        (learner.actor, (peer.actor, peer.actor_target)),
        (learner.critics, (peer.critic, peer.critic_target)),
    ]:
        for network in networks:
            for theirs, ours in zip(network.parameters(), as_modules(stack).parameters(), strict=True):
                theirs.data.copy_(ours)

    for update in range(1, 101):
        s, a, s2, r, continues = batch = random_batch(32, generator)
        learner.update(FixedBatch(batch), with_actor=update % 2 == 0)
        samples = ReplayBufferSamples(s, a, s2, 1 - continues, r)
        monkeypatch.setattr(peer.replay_buffer, "sample", lambda *_, samples=samples, **__: samples)
        peer.train(1, 32)

    torch.testing.assert_close(learner.policy(s), peer.actor(s), atol=1e-4, rtol=0)
    torch.testing.assert_close(learner.critics(torch.hstack([s, a])), torch.stack(peer.critic(s, a)), atol=1e-4, rtol=0)


@pytest.mark.parametrize("invert", [False, True])
def test_only_inverted_gradients_free_an_action_from_its_bound(invert):
    generator = torch.Generator().manual_seed(0)
    learner = Learner(
        1, 1, TD3Config(batch_size=8, hidden=(8,), learning_rate=0.05), generator, generator, None, invert
    )
    learner.actor._layers[-1][1].fill_(25)  # the output's bias
    learner.critics.input_gradient = lambda x, start: 0.3 - x[:, start:]  # the best action is 0.3
    states = torch.ones(8, 1)
    for _ in range(400):
        learner.update_actor(states)
    assert learner.policy(states)[0].item() == pytest.approx(0.3 if invert else 1, abs=0.05)


def test_identical_rows_each_get_their_own_target_noise(monkeypatch):
    generator = torch.Generator().manual_seed(0)
    seen = []
    learner = Learner(3, 2, TD3Config(hidden=(8,)), generator, generator)
    batch = Batch(*(part.expand(256, -1) for part in random_batch(1, generator)))
    monkeypatch.setattr(learner, "update_critics", lambda batch, targets, next_actions: seen.append(next_actions))
    learner.update(FixedBatch(batch), with_actor=False)
    noise = seen[0] - learner.policy(batch.next_observations)
    assert len(noise.unique(dim=0)) == 256
    assert noise.std(0).tolist() == pytest.approx([0.2, 0.2], abs=0.03)
    assert noise.abs().max() <= 0.5 + 1e-6


def test_a_dead_weight_never_gets_denormal_moments():
    weights = torch.zeros(2)
    optimizer = adam([weights], 1e-3)
    for step in range(1_200):
        weights.grad = torch.tensor([float(step == 0), 1.0])
        adam_step(optimizer)
        dead, live = optimizer.state[weights]["exp_avg"].tolist()
        assert dead == 0 or dead > torch.finfo().tiny
    assert live == pytest.approx(1)
