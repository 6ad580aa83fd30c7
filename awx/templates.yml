---
# The job templates, as options of awx.awx.job_template. A survey has no booleans, and gives empty text for a skipped question.
feast_awx_questions:
  src: &src
    {type: text, variable: featurestore_src, required: true, default: stores, question_name: File or folder in the project}
  name: &name
    {type: text, variable: featurestore_name, required: true, question_name: Store}
  namespace: &namespace
    {type: text, variable: featurestore_namespace, required: false, default: "", question_name: Namespace}
  overrides: &overrides
    {type: textarea, variable: featurestore_overrides, required: false, default: "", question_name: Changes to each spec (YAML)}
  wait: &wait
    type: multiplechoice
    variable: featurestore_wait
    required: true
    choices: ["true", "false"]
    default: "true"
    question_name: Wait until ready
  fleet: &fleet
    {type: text, variable: featurestore_fleet, required: false, default: "", question_name: Name of the fleet}
  prune: &prune
    type: multiplechoice
    variable: featurestore_prune
    required: true
    choices: ["false", "true"]
    default: "false"
    question_name: Remove the fleet's stores that the input no longer has
  waves: &waves
    {type: text, variable: featurestore_waves, required: false, default: "", question_name: "Waves, such as 1,25%"}

feast_awx_deploy_survey: &deploy_survey
  name: Deploy
  description: What to deploy, and where
  spec: [*src, *namespace, *overrides, *wait, *fleet, *prune, *waves]

feast_awx_restore_survey: &restore_survey
  name: Restore
  description: Which backup to restore. With a start, the online store is filled again
  spec:
    - *name
    - *namespace
    - {type: text, variable: featurestore_backup, required: true, default: latest, question_name: Backup}
    - {type: text, variable: featurestore_start, required: false, default: "", question_name: Start (ISO 8601)}
    - {type: text, variable: featurestore_allow_rebuild, required: false, default: "", question_name: Views to rebuild}

feast_awx_templates:
  - name: "Feast: plan"
    description: Show what a deploy would change
    playbook: deploy.yml
    job_type: check
    diff_mode: true
    survey_spec: *deploy_survey

  - name: "Feast: deploy"
    description: Deploy stores from the project's manifests
    playbook: deploy.yml
    job_type: run
    diff_mode: true
    survey_spec: *deploy_survey

  - name: "Feast: remove"
    description: Remove one store
    playbook: deploy.yml
    job_type: run
    diff_mode: false
    extra_vars:
      featurestore_state: absent
    survey_spec:
      name: Remove
      description: Which store to remove
      spec:
        - *name
        - *namespace
        - type: multiplechoice
          variable: featurestore_delete_data
          required: true
          choices: ["false", "true"]
          default: "false"
          question_name: Delete its claims and their data too

  - name: "Feast: status"
    description: Show how stores are doing, and whether they really serve
    playbook: status.yml
    job_type: run
    diff_mode: false
    survey_spec:
      name: Status
      description: With no answers, every store is shown
      spec:
        - {type: text, variable: featurestore_name, required: false, default: "", question_name: Store}
        - *namespace
        - type: multiplechoice
          variable: featurestore_probe
          required: true
          choices: ["false", "true"]
          default: "false"
          question_name: Probe each store with real requests

  - name: "Feast: materialize"
    description: Load features into a store's online store
    playbook: materialize.yml
    job_type: run
    diff_mode: false
    survey_spec:
      name: Materialize
      description: With no start, it goes on from where the last run ended
      spec:
        - *name
        - *namespace
        - {type: text, variable: featurestore_start, required: false, default: "", question_name: Start (ISO 8601)}
        - {type: text, variable: featurestore_end, required: false, default: "", question_name: End (ISO 8601)}
        - {type: text, variable: featurestore_views, required: false, default: "", question_name: "Views, with commas"}

  - name: "Feast: backup"
    description: Back up a store's registry to its extensions.backup
    playbook: backup.yml
    job_type: run
    diff_mode: false
    survey_spec:
      name: Backup
      description: A job's own files do not outlast it, so the store needs extensions.backup
      spec:
        - *name
        - *namespace
        - type: multiplechoice
          variable: featurestore_list
          required: true
          choices: ["false", "true"]
          default: "false"
          question_name: Only list the backups

  - name: "Feast: plan a restore"
    description: Show what a restore would change
    playbook: restore.yml
    job_type: check
    diff_mode: false
    survey_spec: *restore_survey

  - name: "Feast: restore"
    description: Restore a store's registry. Let people run it only through the workflow that asks for approval
    playbook: restore.yml
    job_type: run
    diff_mode: false
    survey_spec: *restore_survey

# Each node leads to the next when it succeeds. The options are those of awx.awx.workflow_job_template_node.
feast_awx_workflow:
  name: "Feast: plan, approve and deploy"
  nodes:
    - identifier: plan
      unified_job_template: "Feast: plan"
      success_nodes: [approve]
    - identifier: approve
      approval_node: {name: Deploy what the plan shows, timeout: 86400}
      success_nodes: [deploy]
    - identifier: deploy
      unified_job_template: "Feast: deploy"

feast_awx_restore_workflow:
  name: "Feast: plan, approve and restore"
  survey_spec: *restore_survey
  nodes:
    - identifier: plan-restore
      unified_job_template: "Feast: plan a restore"
      success_nodes: [approve-restore]
    - identifier: approve-restore
      approval_node: {name: Restore what the plan shows, timeout: 86400}
      success_nodes: [restore]
    - identifier: restore
      unified_job_template: "Feast: restore"
