"""The steps of the job. Each is a plain function on Arrow data, and a thin PTransform."""
