# The event job. Put it beside the files of make_events.py.
input: {files: events.csv}
columns: {user: int, item: int, time: {type: timestamp, format: epoch}, clicked: int}
join:
  - {files: items.csv, key: item, columns: {item: int, category: string, price: float}}
history:
  seen: {of: item, by: user, order_by: time, last: 20}
label: clicked
features:
  item: keep
  seen: keep
  category: vocabulary
  price: z_score
split: {method: last, key: user, column: time}
