# Photos with segmentation masks, whose paths are in a CSV. A batch is the photos and the masks' ids.
input:
  files: {train: masks.csv}
columns:
  photo: image
  mask: {type: mask, colours: voc}  # `colours` is needed only for masks in true colours.
label: mask
features:
  photo: {op: image, size: [128, 128]}
