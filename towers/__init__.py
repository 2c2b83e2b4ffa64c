"""The networks of the DSSM family and the pretrained models they pair with.

Nothing is imported here, so that `towers.hashing` loads without torch.
"""
