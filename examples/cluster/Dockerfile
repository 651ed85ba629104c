# Rollcage with MPI, libtorch, NCCL and NVRTC. The NVIDIA driver comes from the host. From the repository's root:
#
#   docker build --file examples/cluster/Dockerfile --tag rollcage .
#   apptainer build rollcage.sif docker-daemon:rollcage:latest

FROM debian:bookworm-slim AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates ffmpeg openmpi-bin python3-venv \
    && rm -rf /var/lib/apt/lists/*
# PyTorch's wheel brings libtorch and NVIDIA's libraries.
COPY xtask/torch.txt /opt/torch.txt
RUN python3 -m venv /opt/torch && /opt/torch/bin/pip install --no-cache-dir --requirement /opt/torch.txt
ENV LIBTORCH=/opt/torch/lib/python3.11/site-packages/torch
ENV LD_LIBRARY_PATH=/opt/torch/lib/python3.11/site-packages/nvidia/cu13/lib

FROM base AS build
RUN apt-get update && apt-get install --yes --no-install-recommends g++ libclang-dev libopenmpi-dev
COPY --from=rust:1.95-bookworm /usr/local/cargo /usr/local/cargo
COPY --from=rust:1.95-bookworm /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
COPY . /source
RUN cargo install --locked --features torch,mpi --path /source --root /usr/local

FROM base
COPY --from=build /usr/local/bin/rollcage /usr/local/bin/rollcage
CMD ["rollcage", "doctor"]
