---
# It needs the collection awx.awx, with CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN in the environment.
- name: Create the job templates and the workflows in AWX
  hosts: localhost
  gather_facts: false
  vars_files:
    - templates.yml
  vars:
    feast_awx_organization: Default
    feast_awx_inventory: Feast
    feast_awx_project: Feast
    feast_awx_credential: Feast
    feast_awx_execution_environment: Feast
    __feast_awx_workflows: "{{ [feast_awx_workflow, feast_awx_restore_workflow] }}"
  tasks:
    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        description: "{{ item.description }}"
        organization: "{{ feast_awx_organization }}"
        inventory: "{{ feast_awx_inventory }}"
        project: "{{ feast_awx_project }}"
        credentials: ["{{ feast_awx_credential }}"]
        execution_environment: "{{ feast_awx_execution_environment }}"
        playbook: "{{ item.playbook }}"
        job_type: "{{ item.job_type }}"
        diff_mode: "{{ item.diff_mode }}"
        extra_vars: "{{ item.extra_vars | default({}) }}"
        survey_enabled: true
        survey_spec: "{{ item.survey_spec }}"
      loop: "{{ feast_awx_templates }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create the workflows
      awx.awx.workflow_job_template:
        name: "{{ item.name }}"
        organization: "{{ feast_awx_organization }}"
        survey_enabled: true
        survey_spec: "{{ item.survey_spec | default(feast_awx_deploy_survey) }}"
      loop: "{{ __feast_awx_workflows }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create their nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ item.0.name }}"
        organization: "{{ feast_awx_organization }}"
        identifier: "{{ item.1.identifier }}"
        unified_job_template: "{{ item.1.unified_job_template | default(omit) }}"
        approval_node: "{{ item.1.approval_node | default(omit) }}"
      loop: "{{ __feast_awx_workflows | subelements('nodes') }}"
      loop_control:
        label: "{{ item.1.identifier }}"

    # Given an approval and links in one call, the module tries to link the approval's template too, and fails.
    - name: Link each node to the next
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ item.0.name }}"
        organization: "{{ feast_awx_organization }}"
        identifier: "{{ item.1.identifier }}"
        success_nodes: "{{ item.1.success_nodes }}"
      loop: "{{ __feast_awx_workflows | subelements('nodes') | selectattr('1.success_nodes', 'defined') }}"
      loop_control:
        label: "{{ item.1.identifier }}"
