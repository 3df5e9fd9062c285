# The relay as a container. From the repository's root:
#   docker build --file deploy/Dockerfile --tag tickwire .
FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends \
    g++ make cmake pkg-config libclang-dev protobuf-compiler libprotobuf-dev libssl-dev
WORKDIR /source
COPY . .
RUN cargo build --locked --release --features cli --bin tickwire

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends libprotobuf32 libssl3 \
    && rm -r /var/lib/apt/lists \
    && install --directory --owner 1000 --group 1000 /worlds
COPY --from=build /source/target/release/tickwire /usr/local/bin/
USER 1000:1000
EXPOSE 7777/udp 9090/tcp
ENTRYPOINT ["tickwire", "relay", "0.0.0.0:7777"]
