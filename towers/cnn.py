"""The CNN image tower's trunk: a torchvision ResNet with weights published for timm."""

import json
from pathlib import Path

import torch
import torchvision
from torch import Tensor, nn

from towers.weights import pretrained

CENTRE_WIDTH = 0.22  # of the side; captions are mostly about what a photo has in its middle


class CNN(nn.Module):
    """Bytes (batch, size, size, 3) -> a weighted mean of each of the four stages, side by side.

    The early stages keep the colour and texture that ImageNet's classes taught the last to drop.
    """

    def __init__(self, architecture: str, mean: list[float], std: list[float]) -> None:
        super().__init__()
        self.net = torchvision.models.get_model(architecture)
        self.net.fc = nn.Identity()
        self.mean, self.std = mean, std

    @classmethod
    def load(cls, folder: Path) -> "CNN":
        config = json.loads((folder / "config.json").read_bytes())
        mean, std = (config["pretrained_cfg"][key] for key in ("mean", "std"))
        return pretrained(lambda: cls(config["architecture"], mean, std), folder, {"net.": ""})

    def forward(self, pixels: Tensor) -> Tensor:
        net = self.net
        x = pixels.float() / 255
        x = ((x - x.new_tensor(self.mean)) / x.new_tensor(self.std)).permute(0, 3, 1, 2)
        x = net.maxpool(net.relu(net.bn1(net.conv1(x))))
        pooled = []
        for stage in (net.layer1, net.layer2, net.layer3, net.layer4):
            x = stage(x)
            pooled.append(x.flatten(2) @ _centre(x))
        return torch.cat(pooled, 1)


def _centre(x: Tensor) -> Tensor:
    """Gaussian weights over the positions of a square feature map."""
    side = x.shape[-1]
    offsets = (torch.arange(side, device=x.device) + 0.5) / side - 0.5
    bell = torch.softmax(-((offsets / CENTRE_WIDTH) ** 2) / 2, 0)
    return (bell[:, None] * bell).flatten()
