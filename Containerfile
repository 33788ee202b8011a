FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --bin host

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/host /usr/local/bin/host
# Numeric, so that runAsNonRoot can check it. Any other user id works as well.
USER 65532:65532
ENTRYPOINT ["host"]
