# `make image` builds this. tools/image.sh gathers the root: the binary, the C library that it was
# linked with, and the certificate authorities. There is no shell, and no base image to pull.
FROM scratch
COPY . /
ENV PATH=/usr/local/bin SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
# Numeric, so that runAsNonRoot can check it. Any other user id works as well.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/host"]
