"""Our definitions of the pretrained networks, against transformers'."""

from pathlib import Path

import torch
import torch.nn.functional as F
from transformers import Idefics3Config, Idefics3ForConditionalGeneration, SiglipModel

from towers.siglip import SiglipImage, SiglipText
from towers.smolvlm import Decoder, Eye

PIXELS = torch.randint(256, (2, 32, 32, 3), generator=torch.Generator().manual_seed(0)).byte()
SCALED = PIXELS.permute(0, 3, 1, 2) / 127.5 - 1


def test_siglip_equals_transformers(tiny):
    theirs, ids = SiglipModel.from_pretrained(tiny), torch.arange(128).reshape(2, 64) % 60
    expected = theirs(input_ids=ids, pixel_values=SCALED)
    tokens = theirs.text_model.embeddings.token_embedding(ids)
    torch.testing.assert_close(SiglipImage.load(Path(tiny))(PIXELS), expected.image_embeds)
    torch.testing.assert_close(SiglipText.load(Path(tiny))(tokens), expected.text_embeds)


def test_smolvlm_equals_transformers_on_each_branch_of_a_tree(tmp_path):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    text = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8, "vocab_size": 50}
    vision = {"num_attention_heads": 2, "image_size": 32, "patch_size": 8}
    config = Idefics3Config(
        text_config=sizes | text | {"model_type": "llama", "initializer_range": 0.3},
        vision_config=sizes | vision,
        **{"scale_factor": 2, "image_token_id": 49, "pad_token_id": 0},
    )
    theirs = Idefics3ForConditionalGeneration(config).eval()
    theirs.save_pretrained(tmp_path)
    embed, decoder = theirs.get_input_embeddings(), Decoder.load(tmp_path)

    prompt = torch.cat([embed(torch.tensor([5])), Eye.load(tmp_path)(PIXELS[:1])[0]])
    at, empty = torch.arange(5), [torch.zeros(2, 0, 8)] * 4
    _, *cache = decoder(prompt, at, at[:, None] >= at, at[-1:], *empty)
    visible = F.pad(torch.eye(2), (5, 0), value=1).bool()
    ours, *_ = decoder(embed(torch.tensor([7, 9])), torch.tensor([5, 5]), visible, at[:2], *cache)

    for row, token in zip(ours, (7, 9), strict=True):
        ids = torch.tensor([[5, 49, 49, 49, 49, token]])
        expected = theirs(input_ids=ids, pixel_values=SCALED[None, :1]).logits[0, -1]
        torch.testing.assert_close(row, expected, atol=1e-4, rtol=1e-4)
