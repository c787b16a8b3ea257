# Include this file, set KREMOTE_IMAGE to the Dockerfile's ci image, and extend one of the two jobs.

.kremote:
  image: $KREMOTE_IMAGE
  variables:
    # GitLab saves only what is inside the project's folder.
    KUSTOMIZE_REMOTE_CACHE_DIR: $CI_PROJECT_DIR/.kremote-cache
    KUSTOMIZE_REMOTE_MAX_SIZE: 256MiB
    # The job's token is the credential for bases on this GitLab, and is offered to no other host.
    GIT_CONFIG_COUNT: "1"
    GIT_CONFIG_KEY_0: credential.$CI_SERVER_URL.helper
    GIT_CONFIG_VALUE_0: "!f() { echo username=gitlab-ci-token; echo password=$$CI_JOB_TOKEN; }; f"
  cache:
    key: kremote
    paths: [.kremote-cache]
    when: always

# Also set the CI/CD variables KUSTOMIZE_REMOTE_TOKEN (masked) and, for a private authority, KUSTOMIZE_REMOTE_PROXY_CA (of type File).
.kremote-daemon:
  extends: .kremote
  variables:
    KUSTOMIZE_REMOTE_PROXY: https://kremote.kremote.svc
