---
# One pass over the stores whose turn has come. With no waves, that is all of them.
- name: stages | Wait for the wave before, and start the next
  feastops.k8s.featurestore:
    stages: [waves]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: stages | Apply the other documents, the record, RBAC and service accounts
  feastops.k8s.featurestore:
    stages: [access]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: stages | Create missing claims
  feastops.k8s.featurestore:
    stages: [claims]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: stages | Apply configuration, Services and routes
  feastops.k8s.featurestore:
    stages: [configuration]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: stages | Release new revisions, each in passes of its own that also write its Deployments and CronJobs
  feastops.k8s.featurestore:
    stages: [release]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: stages | Apply Deployments
  feastops.k8s.featurestore:
    stages: [deployments]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: stages | Apply autoscalers and disruption budgets
  feastops.k8s.featurestore:
    stages: [scaling]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: stages | Apply CronJobs
  feastops.k8s.featurestore:
    stages: [cronjob]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: stages | Apply ServiceMonitors and alerts
  feastops.k8s.featurestore:
    stages: [monitoring]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: stages | Update discovery entries
  feastops.k8s.featurestore:
    stages: [discovery]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: stages | Prune what is no longer wanted
  feastops.k8s.featurestore:
    stages: [prune]
    plan: "{{ __featurestore_run.plan }}"
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"
