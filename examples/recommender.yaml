# Will a person like a film, given what they liked before? make_ratings.py writes the two files.
input: {files: ratings.csv}
join:
  - files: films.csv
    key: film
    columns: {genres: {type: string, separator: "|"}}
derive:
  liked: stars >= 4
  liked_film: CASE WHEN liked THEN film END
history:
  liked_films: {of: liked_film, by: user, order_by: time, last: 20}
  usual_stars: {of: stars, by: user, order_by: time, aggregate: mean, within: 90d}
label: liked
features:
  film: {op: vocabulary, vocabulary: films}
  liked_films: {op: vocabulary, vocabulary: films}
  genres: multi_hot
  year: z_score
  usual_stars: z_score
split: {method: last, key: user, column: time, last: {eval: 1, test: 1}}
