"""The pieces of IC-INVASE in a training loop of your own. The target is x1 where x0 is positive, and x2 elsewhere."""

import torch
from torch import nn

import swar

torch.manual_seed(0)
n_features = 6
steps = 1_500

# The selector sees x0 and masks the other five, as an agent's selector sees a state and masks an action.
selector = swar.SelectorNetwork(1, n_features - 1, hidden=(16,), generator=torch.default_generator)
predictor = nn.Sequential(nn.Linear(n_features, 64), nn.SiLU(), nn.Linear(64, 1))
optimizer = torch.optim.Adam([*selector.parameters(), *predictor.parameters()], lr=0.005)
curriculum = swar.Curriculum(penalty=(0.0, 0.5), proportion=(0.5, 0.0))
sample = swar.MaskSampler(seed=0)

for step in range(steps):
    x = torch.randn(128, n_features)
    y = torch.where(x[:, 0] > 0, x[:, 1], x[:, 2])
    seen = x[:, :1]
    maskable = x[:, 1:]

    logits = selector(seen)
    masks = sample(logits.sigmoid(), draws=4)
    inputs = torch.cat([seen.expand(4, -1, -1), maskable * masks], dim=-1)
    errors = (predictor(inputs).squeeze(-1) - y) ** 2

    loss = errors.mean() + swar.policy_gradient_loss(logits, masks, errors)
    loss = loss + curriculum.loss(logits.sigmoid(), progress=step / steps)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

for x0 in (-1.0, 1.0):
    selected = (selector(torch.tensor([x0])) > 0).nonzero()[:, 0] + 1
    print(f"x0 = {x0:+}: selects", *(f"x{j}" for j in selected))
