# scripts/release runs these same steps on its own machine, and passes the result in place of this stage.
FROM docker.io/library/rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends jq
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin fleetwatch \
 && scripts/packaging/licenses >THIRD-PARTY-LICENSES \
 && scripts/packaging/image-root target/release/fleetwatch THIRD-PARTY-LICENSES /image

# The binary, its C library and CA roots. No shell, no package manager.
FROM scratch
LABEL org.opencontainers.image.title="fleetwatch" \
      org.opencontainers.image.description="Says what is wrong with a fleet of OpenShift hosted control planes, and why" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /image /
# Credential plugins keep caches under HOME. With a read-only root, mount a volume at /tmp.
ENV PATH=/usr/local/bin:/usr/bin:/bin HOME=/tmp
# Numeric, so that the kubelet can verify runAsNonRoot. Any other UID works too.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/fleetwatch"]
CMD ["run", "--listen=0.0.0.0:8080"]
