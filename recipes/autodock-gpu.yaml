description: AutoDock-GPU, formerly ocladock, molecular docking
verified: program
# One dash works in every version.
command:
  - "{{ binary }}"
  - [-ffile, "{{ maps }}"]
  - [-lfile, "{{ ligand }}"]
  - [-nrun, "{{ runs }}"]
  - [-nev, "{{ evaluations }}"]
  - [-devnum, "{{ device }}"]
  - [-resnam, "{{ result }}"]
params:
  binary: autodock_gpu_128wi
  maps: {description: the protein's .maps.fld file}
  ligand: {description: the ligand's .pdbqt file}
  runs: {default: 20, min: 1, max: 8192}
  evaluations: {default: "", min: 1, description: the most for each run}
  device: {default: "", description: from 1}
  result: {default: docking, description: the name of the .dlg and .xml files}
  max_energy: {default: "", description: "fail if any run's binding energy, in kcal/mol, is above this"}
scale: runs
device: device
phases:
  - {name: docking, start: 'Executing docking runs'}
metrics:
  - {name: run time, pattern: '(?:Program run time|Run time of entire job set \(.*\):) +(?P<value>[\d.]+) sec', unit: s}
  - name: binding energy
    file: "{{ result }}.dlg"
    pattern: 'Estimated Free Energy of Binding += *(?P<value>\S+) kcal/mol'
    unit: kcal/mol
    optional: "{{ max_energy == '' }}"
checks:
  - {metric: binding energy, max: "{{ max_energy }}", when: "max_energy != ''"}
audit:
  - {metric: run time}
# It exits 0 after a job has failed.
fail_on: ['^Error in (?:setup of Job|docking_with_gpu)|(?:job was|jobs were) not successful']
debug_env: {POCL_DEBUG: "error,warning,llvm,cache", AMD_LOG_LEVEL: 3, CUDA_LAUNCH_BLOCKING: 1}
collect: [[clinfo]]
