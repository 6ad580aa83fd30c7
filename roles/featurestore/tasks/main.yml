---
# Each stage hands the plan to the next. A store that fails stays in it with its error while the others go on,
# so a task itself fails only when there is no plan to hand on.
# `from_variables` makes each variable featurestore_<option> that is set an option, over the caller's module_defaults.
- name: Forget the result of an earlier call
  ansible.builtin.set_fact:
    featurestore_result: []
    featurestore_rollout: {}
    featurestore_pruning: {}
    featurestore_probed: []

- name: Validate the stores, and compare them with the cluster
  feastops.k8s.featurestore:
    stages: [plan]
    from_variables: all
  register: __featurestore_run
  failed_when: "'plan' not in __featurestore_run"

- name: Carry out the plan
  when: "'plan' in __featurestore_run"
  block:
    - name: Take the changed stores through the stages below in waves, if asked to
      feastops.k8s.featurestore:
        stages: [waves]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Apply the other documents, the record, RBAC and service accounts
      feastops.k8s.featurestore:
        stages: [access]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Create missing claims
      feastops.k8s.featurestore:
        stages: [claims]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Apply configuration, Services and routes
      feastops.k8s.featurestore:
        stages: [configuration]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: "Release: resolve, plan, fill, check, apply, roll the pods, and then delete"
      feastops.k8s.featurestore:
        stages: [release]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Apply Deployments
      feastops.k8s.featurestore:
        stages: [deployments]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Apply autoscalers and disruption budgets
      feastops.k8s.featurestore:
        stages: [scaling]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Apply CronJobs
      feastops.k8s.featurestore:
        stages: [cronjob]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Apply ServiceMonitors and alerts
      feastops.k8s.featurestore:
        stages: [monitoring]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Update discovery entries
      feastops.k8s.featurestore:
        stages: [discovery]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Prune what is no longer wanted
      feastops.k8s.featurestore:
        stages: [prune]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Write status, and wait; then prune the fleet, if asked to
      feastops.k8s.featurestore:
        stages: [status]
        plan: "{{ __featurestore_run.plan }}"
        from_variables: all
      register: __featurestore_run
      failed_when: "'stores' not in __featurestore_run"

- name: Report the outcome
  ansible.builtin.import_tasks: report.yml

- name: Probe the stores
  ansible.builtin.include_tasks: probe.yml
  when:
    - featurestore_probe not in [false, none, '', 'false', 'False', 'no']
    - not ansible_check_mode
    - featurestore_result | selectattr('status') | length > 0
