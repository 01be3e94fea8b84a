# From the repository's root:  docker build -f deploy/Dockerfile -t REGISTRY/matrec:TAG .
FROM python:3.13-slim

ARG EXTRAS=s3,kubernetes
COPY pyproject.toml README.md requirements.lock /src/
COPY matrec_dist /src/matrec_dist
RUN pip install --no-cache-dir --constraint /src/requirements.lock "/src[${EXTRAS}]" \
    && rm -r /src \
    && useradd --uid 10001 --no-create-home matrec

# The default networks (1.6 GB) are part of the image, so pods share their node's one copy and download nothing.
ARG NETWORKS="google/siglip2-base-patch16-224 facebook/dinov2-small"
ENV HF_HOME=/opt/huggingface
RUN for name in ${NETWORKS}; do \
        python -c "from matrec_dist.networks.weights import find; find('$name')" || exit 1; \
    done \
    && mkdir -p "$HF_HOME" \
    && chmod -R a+rX "$HF_HOME"

# Kernels are compiled for the node's own processor at first use, into the pod's writable /tmp.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
USER 10001
WORKDIR /tmp
ENTRYPOINT ["matrec"]
