# Built by `python -m gpuconform_reference.image`, which gathers the wheels and the package beside this file.
ARG BASE=python:3.11-slim
FROM $BASE
COPY wheels /wheels
RUN python -m pip install --no-index --no-deps --no-cache-dir --root-user-action=ignore /wheels/*.whl
COPY gpuconform_reference /app/gpuconform_reference
RUN python -m compileall -q /app
ENV PYTHONPATH=/app PYTHONUNBUFFERED=1
USER 65532
ENTRYPOINT ["python", "-m", "gpuconform_reference"]
