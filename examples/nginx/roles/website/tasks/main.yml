- name: Install nginx and cron
  ansible.builtin.apt:
    name: [nginx, cron]
    update_cache: true

- name: Create the user who owns the site
  ansible.builtin.user:
    name: "{{ website_user }}"
    system: true
    shell: /usr/sbin/nologin

- name: Create the site's folder
  ansible.builtin.file:
    path: "{{ website_root }}"
    state: directory
    owner: "{{ website_user }}"
    mode: "0755"

- name: Write the page
  ansible.builtin.template:
    src: index.html.j2
    dest: "{{ website_root }}/index.html"
    owner: "{{ website_user }}"
    mode: "0644"

- name: Configure the site
  ansible.builtin.template:
    src: site.conf.j2
    dest: /etc/nginx/conf.d/{{ website_name }}.conf
    mode: "0644"
  notify: Reload nginx

- name: Publish the uptime every five minutes
  ansible.builtin.cron:
    name: publish the uptime
    user: "{{ website_user }}"
    minute: "*/5"
    job: cat /proc/uptime > {{ website_root | quote }}/uptime.txt

- name: Run nginx, now and after a restart
  ansible.builtin.service:
    name: nginx
    state: started
    enabled: true
