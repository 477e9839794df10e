ARG GPUCONFORM_BASE_IMAGE=python:3.11-slim
FROM $GPUCONFORM_BASE_IMAGE
COPY tandem.py /
ENTRYPOINT ["python", "/tandem.py"]
