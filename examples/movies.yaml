# Lists in cells: multi-hot labels, a list of ids, an embedding, boxes, and a float64 matrix.
input: {files: movies.csv}
columns:
  genres: {type: string, separator: "|"}
  cast: {type: string, separator: ";"}
  embedding: {type: float, shape: [4]}
  faces: {type: float, shape: [null, 4]}
  camera: {type: float64, separator: " ", shape: [2, 2]}
label: genres
features:
  title: {op: keep}
  cast: {op: vocabulary}
  embedding: {op: keep}
  faces: {op: min_max, by_channel: true}
  camera: {op: keep}
split: {ratios: {train: 1}}
