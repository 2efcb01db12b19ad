# From the repository's root: docker build -f deploy/Dockerfile -t runfacts:0.2.0 .
FROM python:3.12-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/runfacts \
    && /opt/runfacts/bin/pip install --no-cache-dir "/source[cluster]"

FROM python:3.12-slim-bookworm
# The evaluator needs these two. Debian drops old versions, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/runfacts runfacts \
    && useradd --uid 10002 --user-group --home-dir /var/lib/evaluator evaluator \
    && install -d -m 0700 -o runfacts -g runfacts /var/lib/runfacts \
    && install -d -m 0700 -o evaluator -g evaluator /var/lib/evaluator
COPY --from=build /opt/runfacts /opt/runfacts
ENV PATH=/opt/runfacts/bin:$PATH
USER 10001:10001
WORKDIR /var/lib/runfacts
EXPOSE 4317 4318
# It sends no token, and the certificate is for the public name, so it checks none.
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client as h, ssl, sys; c = h.HTTPSConnection(sys.argv[1], context=ssl._create_unverified_context()); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)", "127.0.0.1:4318"]
ENTRYPOINT ["runfacts"]
CMD ["serve", "--json", "--host", "0.0.0.0", \
     "--projects", "/etc/runfacts/projects", "--store", "/var/lib/runfacts", \
     "--tls-cert", "/run/secrets/tls.crt", "--tls-key", "/run/secrets/tls.key"]
