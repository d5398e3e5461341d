# A CSV with a row for each box, which becomes a record for each image.
input: {files: data/test_labels.csv}
columns:
  filename: {type: image, path: "../images/{}"}
boxes: {image: filename, class: class, corners: [xmin, ymin, xmax, ymax]}
