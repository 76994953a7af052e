# Any image with glibc 2.36 or later, such as your program's.
ARG BASE=debian:bookworm-slim

FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p krige

FROM ${BASE}
COPY --from=build /src/target/release/krige /usr/local/bin/krige
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/krige/
# A new named volume takes this folder's owner.
USER 0
RUN install -d -o 65532 -g 65532 -m 700 /var/lib/krige
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV KRIGE_DIR=/var/lib/krige
EXPOSE 7470
ENTRYPOINT ["krige"]
CMD ["serve", "--listen", "0.0.0.0:7470"]
