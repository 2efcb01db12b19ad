# One node. docs/deployment.md says what goes in secrets/, and how to fill the evaluator's volume.
name: runfacts

x-runfacts: &runfacts
  image: runfacts:0.2.0
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]

services:
  collector:
    <<: *runfacts
    security_opt: ["no-new-privileges:true"]
    ports: ["4317:4317", "4318:4318"]
    networks: [evidence]
    tmpfs: [/tmp]
    volumes:
      - evidence:/var/lib/runfacts
      - ./projects/embedded:/etc/runfacts/projects:ro
    secrets: [tls.crt, tls.key]

  # It shares no user, volume, network or key with the collector.
  evaluator:
    <<: *runfacts
    profiles: [evaluator]
    user: "10002:10002"
    working_dir: /var/lib/evaluator/clone
    command:
      - evaluator
      - serve
      - --json
      - --host=0.0.0.0
      - --tls-cert=/run/secrets/evaluator.crt
      - --tls-key=/run/secrets/evaluator.key
      - --base=origin/main
      - --hidden=/var/lib/evaluator/hidden
      - --
      - .venv/bin/pytest
    environment:
      RUNFACTS_EVALUATOR_HOME: /var/lib/evaluator/home
    # Bubblewrap makes namespaces and mounts /proc, which Docker's default profiles forbid.
    security_opt:
      - "no-new-privileges:true"
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    # The image's check asks the collector's port.
    healthcheck: { disable: true }
    ports: ["4319:4319"]
    networks: [judging]
    tmpfs: ["/tmp:exec"]
    volumes: ["evaluator:/var/lib/evaluator"]
    secrets: [evaluator.crt, evaluator.key]

networks:
  evidence:
  judging:

volumes:
  evidence:
  evaluator:

secrets:
  tls.crt: { file: ./secrets/tls.crt }
  tls.key: { file: ./secrets/tls.key }
  evaluator.crt: { file: ./secrets/evaluator.crt }
  evaluator.key: { file: ./secrets/evaluator.key }
