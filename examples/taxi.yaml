# Chicago taxi trips: will the rider tip more than a fifth of the fare?
input: {files: data.csv}
derive:
  km: haversine(pickup_latitude, pickup_longitude, dropoff_latitude, dropoff_longitude)
  minutes: trip_seconds / 60
  km_per_hour: km / (minutes / 60)
  weekend: isodow(trip_start_timestamp) >= 6
  big_tip: tips / fare > 0.2
filters: [{where: fare > 0}]
label: big_tip
features:
  km: [log1p, {op: z_score, flag_missing: true}]
  minutes: [log1p, z_score]
  km_per_hour: quantile
  weekend: vocabulary
  fare: [log1p, {op: z_score, by: pickup_community_area}]
  payment_type: vocabulary
  company: target_mean
  pickup_community_area: {op: vocabulary, vocabulary: areas}
  dropoff_community_area: {op: vocabulary, vocabulary: areas}
  pickup_share: {op: frequency, column: pickup_community_area, share: true}
split: {method: stratified, folds: 5, fold: 0}
