# One image for Dataflow's workers and for a Flex Template's launcher. Build it from the project's root.
ARG BEAM_IMAGE=apache/beam_python3.11_sdk:2.77.0
ARG LAUNCHER_IMAGE
FROM ${LAUNCHER_IMAGE:-scratch} AS launcher

FROM ${BEAM_IMAGE} AS worker
COPY setup.py pyproject.toml constraints.txt README.md /src/
COPY pipeline /src/pipeline
COPY transforms /src/transforms
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[pretrained]"

FROM worker AS template
COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/
RUN echo 'import runpy; runpy.run_module("pipeline.run", run_name="__main__")' > /src/launch.py
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/src/launch.py
