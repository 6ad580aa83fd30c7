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
    __featurestore_probed: {}

- name: Replace an earlier report, in case this run is stopped
  feastops.k8s.write_report:
    dest: "{{ featurestore_report }}"
  when: featurestore_report not in ['', none]

- name: Deploy or remove the stores
  block:
    - name: Validate the stores, and compare them with the cluster
      feastops.k8s.featurestore:
        stages: [plan]
        from_variables: all
      register: __featurestore_run
      failed_when: "'plan' not in __featurestore_run"

    - name: Carry out the plan
      when: "'plan' in __featurestore_run"
      block:
        - name: Take the stores through the stages, one wave after another
          ansible.builtin.include_tasks: stages.yml
          loop: "{{ range(1, [__featurestore_run.wave_count, 1] | max + 1) | list }}"
          loop_control:
            loop_var: __featurestore_wave

        - name: Remove the stores that the fleet's input lacks, once its own are Ready
          feastops.k8s.featurestore:
            stages: [fleet]
            plan: "{{ __featurestore_run.plan }}"
            from_variables: all
          register: __featurestore_run
          failed_when: "'plan' not in __featurestore_run"

        - name: Write status, and wait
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
  always:
    - name: Write the report for a reviewer
      feastops.k8s.write_report:
        dest: "{{ featurestore_report }}"
        result: "{{ __featurestore_run }}"
        error: "{{ __featurestore_probed.msg | default('') }}"
      when: featurestore_report not in ['', none]
