---
- name: report | Keep the result
  ansible.builtin.set_fact:
    featurestore_result: "{{ __featurestore_run.stores | default([]) }}"
    featurestore_rollout: "{{ __featurestore_run.rollout | default({}) }}"
    featurestore_pruning: "{{ __featurestore_run.fleet | default({}) }}"

- name: report | Show each store's phase, changes and endpoints
  ansible.builtin.debug:
    msg: "{{ __featurestore_run.summary }}"
  when: "'summary' in __featurestore_run"

- name: report | End the run if a store has an error
  ansible.builtin.fail:
    msg: "{{ __featurestore_run.msg | default(__featurestore_unfinished) }}"
  when: "'msg' in __featurestore_run or 'stores' not in __featurestore_run"
  vars:
    __featurestore_unfinished: >-
      The stages have no plan, as one of them failed or was skipped; correct any error above, and run the role
      from its first task
