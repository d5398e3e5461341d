# Photos whose ids and labels are in a CSV.
input: {files: labels.csv}
columns:
  image: {type: image, path: "images/{}.jpg"}
label: label
features:
  image: {op: image, size: [64, 64]}
split: {ratios: {train: 1}}
