# Events with a history from a second log. Put it beside the files of make_events.py.
input: {files: events.csv}
columns: {user: int, item: int, time: {type: timestamp, format: epoch}, clicked: int}
history:
  kinds:
    from: {files: other/events.csv, columns: {time: {type: timestamp, format: epoch}}}
    of: item
    by: user
    order_by: time
    aggregate: count_distinct
    within: 90d
    delay: 1d
label: clicked
features:
  item: keep
  kinds: keep
