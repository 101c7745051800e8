FROM nvidia/cuda:13.0.1-devel-ubuntu24.04

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv python3-dev openssh-client \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/wince
COPY pyproject.toml constraints.txt README.md ./
COPY wince wince
COPY launch launch
COPY tuning tuning
COPY trainer trainer
COPY shards shards
RUN python3 -m venv venv && venv/bin/pip install --no-cache-dir --constraint constraints.txt .

RUN useradd --create-home wince
USER wince
WORKDIR /home/wince
ENV PATH=/opt/wince/venv/bin:$PATH
CMD ["wince", "--help"]
