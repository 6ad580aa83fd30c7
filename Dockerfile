# The operator's image: docker build --tag feast-ansible-operator:2.0.0 .
ARG BASE_IMAGE=quay.io/operator-framework/ansible-operator:v1.42.3
FROM ${BASE_IMAGE}

USER 0
ARG COLLECTION=/opt/ansible/collections/ansible_collections/feastops/k8s

# The base has no pip, so one is borrowed for this step. What the base has already stays at its version.
COPY requirements.txt /tmp/requirements.txt
RUN python3 -m venv /tmp/pip \
 && /tmp/pip/bin/python -m pip --python "$(command -v python3)" install --no-cache-dir --requirement /tmp/requirements.txt \
 && rm -rf /tmp/pip /tmp/requirements.txt

COPY COPYING watches.yaml ${COLLECTION}/
COPY meta ${COLLECTION}/meta
COPY operator ${COLLECTION}/operator
COPY playbooks ${COLLECTION}/playbooks
COPY plugins ${COLLECTION}/plugins
COPY roles ${COLLECTION}/roles
COPY runtime ${COLLECTION}/runtime
# The root is read-only in a pod, so without this each run would compile the collection anew.
RUN python3 -m compileall -q ${COLLECTION} && chmod -R a+rX /opt/ansible/collections

ENV HOME=/tmp LANG=C.UTF-8
WORKDIR ${COLLECTION}
USER 1001
ENTRYPOINT ["/tini", "--", "operator/run"]
