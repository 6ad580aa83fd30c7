---
- name: probe | Make real requests to the stores' servers
  feastops.k8s.featurestore_info:
    from_variables: connection
    names: "{{ __featurestore_deployed | map(attribute='namespace') | zip(__featurestore_names) | map('join', '/') }}"
    probe: "{{ featurestore_probe }}"
  vars:
    # A store that has been removed has no status.
    __featurestore_deployed: "{{ featurestore_result | selectattr('status') }}"
    __featurestore_names: "{{ __featurestore_deployed | map(attribute='name') }}"
  register: __featurestore_probed
  failed_when: "'stores' not in __featurestore_probed"

# The last task fails with this message, and the report shows it.
- name: probe | Put an error in their place if those were the stores of another cluster
  ansible.builtin.set_fact:
    __featurestore_probed:
      stores: []
      msg: >-
        featurestore_probe: the stores are on {{ __featurestore_run.server }}, and the probe went to
        {{ __featurestore_probed.server }}; set module_defaults for group/feastops.k8s.k8s, and not for one module
  when: __featurestore_probed.server != __featurestore_run.server

- name: probe | Keep the probed stores
  ansible.builtin.set_fact:
    featurestore_probed: "{{ __featurestore_probed.stores }}"

- name: probe | Show how the stores are doing
  ansible.builtin.debug:
    msg: "{{ __featurestore_probed.summary }}"
  when: "'summary' in __featurestore_probed"

- name: probe | Fail if the probe has failed
  ansible.builtin.fail:
    msg: "{{ __featurestore_probed.msg }}"
  when: "'msg' in __featurestore_probed"
