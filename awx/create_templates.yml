---
# It needs the collection awx.awx, with CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN in the environment.
- name: Create the job templates and the workflow in AWX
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

    - name: Create the workflow
      awx.awx.workflow_job_template:
        name: "{{ feast_awx_workflow.name }}"
        organization: "{{ feast_awx_organization }}"
        survey_enabled: true
        survey_spec: "{{ feast_awx_deploy_survey }}"

    - name: Create its nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ feast_awx_workflow.name }}"
        organization: "{{ feast_awx_organization }}"
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ item.unified_job_template | default(omit) }}"
        approval_node: "{{ item.approval_node | default(omit) }}"
      loop: "{{ feast_awx_workflow.nodes }}"
      loop_control:
        label: "{{ item.identifier }}"

    # Given an approval and links in one call, the module tries to link the approval's template too, and fails.
    - name: Link each node to the next
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ feast_awx_workflow.name }}"
        organization: "{{ feast_awx_organization }}"
        identifier: "{{ item.identifier }}"
        success_nodes: "{{ item.success_nodes }}"
      loop: "{{ feast_awx_workflow.nodes | selectattr('success_nodes', 'defined') }}"
      loop_control:
        label: "{{ item.identifier }}"
