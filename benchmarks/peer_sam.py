"""SAM 2.1 tiny with its published weights: one picture from a box, or a run of slices from a mask.

Pictures are prepared here as SAM's own processor would prepare them, since that needs torchvision.
"""

from functools import cache

import cv2
import numpy as np
import torch
from transformers import AttentionInterface, Sam2Model, Sam2VideoInferenceSession, Sam2VideoModel

NAME = "facebook/sam2.1-hiera-tiny"
_SIDE = 1024
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]


def _attention_in_blocks(module, query, key, value, attention_mask, scaling, **_):
    """Plain attention. On a processor, in bfloat16, it takes less than half the time of torch's fused one."""
    keys, value = key.mT.contiguous(), value.contiguous()
    blocks = [(block @ keys).softmax(-1) @ value for block in (query * scaling).split(256, dim=2)]
    return torch.cat(blocks, dim=2).transpose(1, 2).contiguous(), None


@cache
def _model(kind):
    torch.set_num_threads(1)
    AttentionInterface.register("in_blocks", _attention_in_blocks)
    return kind.from_pretrained(NAME, attn_implementation="in_blocks").to(torch.bfloat16).eval()


def _resized(array, shape=(_SIDE, _SIDE)):
    return cv2.resize(np.asarray(array, np.float32), shape[::-1], interpolation=cv2.INTER_LINEAR)


def _prepared(pictures):
    return torch.from_numpy(np.stack([(_resized(picture) / 255 - _MEAN) / _SPREAD for picture in pictures]))


def by_box():
    """Loads the model, and gives the method: from a picture and a box (left, top, right, bottom) to a mask."""
    model = _model(Sam2Model)

    @torch.inference_mode()
    def outline(picture, box):
        boxes = torch.tensor(box * _SIDE / np.tile(picture.shape[::-1], 2)).float()[None, None]
        output = model(_prepared([picture]).to(model.dtype), input_boxes=boxes, multimask_output=False)
        return _resized(output.pred_masks[0, 0, 0].float(), picture.shape) > 0

    return outline


def as_video():
    """Loads the model, and gives the method: from pictures and a mask of the first to a mask of each."""
    model = _model(Sam2VideoModel)

    @torch.inference_mode()
    def follow(pictures, start):
        session = Sam2VideoInferenceSession(_prepared(pictures), *start.shape, dtype=model.dtype)
        mask = torch.from_numpy(_resized(start) >= 0.5).float()
        session.add_mask_inputs(session.obj_id_to_idx(1), 0, mask[None, None])
        session.obj_with_new_inputs = [1]
        outputs = model.propagate_in_video_iterator(session, start_frame_idx=0)
        return np.stack([_resized(output.pred_masks[0, 0].float(), start.shape) > 0 for output in outputs])

    return follow
