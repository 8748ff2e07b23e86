# From the project's root: docker build --file deploy/container/Dockerfile --tag potsherd:0.1.0 .

FROM docker.io/library/rust:1.100-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY bench bench
COPY crates crates
COPY fuzz fuzz
RUN CARGO_PROFILE_RELEASE_DEBUG=false cargo build --locked --release --package potsherd
# The image has the binary, the libraries that it links, and a folder for a volume.
RUN install -D --strip target/release/potsherd /image/usr/local/bin/potsherd \
    && ldd target/release/potsherd | grep -o '/[^ ]*' | xargs cp --dereference --parents -t /image \
    && mkdir /data

FROM scratch
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /data /data
COPY deploy/container/potsherd.toml /etc/potsherd.toml
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/potsherd/
USER 65532:65532
WORKDIR /data
EXPOSE 6379
ENTRYPOINT ["/usr/local/bin/potsherd", "/etc/potsherd.toml"]
